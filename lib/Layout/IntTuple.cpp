// Nested tuples of integers.
#include "Layout/Checked.h"
#include "flyc/Layout.h"

#include <algorithm>

namespace flyc {
namespace {

void appendLeaves(const IntTuple &tuple, std::vector<int64_t> &leaves) {
  if (tuple.isLeaf())
    return leaves.push_back(tuple.value());
  for (int i = 0; i < tuple.rank(); ++i)
    appendLeaves(tuple[i], leaves);
}

} // namespace

IntTuple::IntTuple(std::initializer_list<IntTuple> modes) : IntTuple(fromModes(modes)) {}

IntTuple IntTuple::fromModes(std::vector<IntTuple> modes) {
  IntTuple tuple;
  for (const IntTuple &mode : modes)
    tuple.nesting = std::max(tuple.nesting, mode.nesting + 1);
  if (tuple.nesting > maxDepth)
    fail("tuples nest at most {} deep", maxDepth);
  tuple.children = std::move(modes);
  return tuple;
}

IntTuple IntTuple::fromValues(const std::vector<int64_t> &values) {
  return fromModes(std::vector<IntTuple>(values.begin(), values.end()));
}

int64_t IntTuple::value() const {
  if (!isLeaf())
    fail("expected an integer, but got the tuple {}", str());
  return number;
}

const IntTuple &IntTuple::operator[](int mode) const {
  if (mode < 0 || mode >= rank())
    fail("{} has no mode {}: its rank is {}", str(), mode, rank());
  return isLeaf() ? *this : children[mode];
}

std::vector<int64_t> IntTuple::flat() const {
  std::vector<int64_t> leaves;
  appendLeaves(*this, leaves);
  return leaves;
}

int64_t IntTuple::product() const {
  int64_t result = isLeaf() ? number : 1;
  for (const IntTuple &child : children)
    result = checkedProduct(result, child.product());
  return result;
}

std::string IntTuple::str() const {
  if (isLeaf())
    return number == all ? "_" : std::to_string(number);
  std::string text = "(";
  for (const IntTuple &child : children)
    text += (text.size() > 1 ? "," : "") + child.str();
  return text + ")";
}

bool IntTuple::operator==(const IntTuple &other) const {
  return nesting == other.nesting && number == other.number && children == other.children;
}

IntTuple get(const IntTuple &tuple, const std::vector<int> &path) {
  const IntTuple *mode = &tuple;
  for (int step : path)
    mode = &(*mode)[step];
  return *mode;
}

} // namespace flyc
