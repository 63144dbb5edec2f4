// One list of each record's fields drives both the writer and the reader, so they cannot disagree.
#include "PlanEncoding.h"

#include "Support/Fail.h"
#include "flyc/Artifact.h"

#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

namespace flyc {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

// A change to any of these lists needs a new artifactFormatVersion.
auto fields(Is<Dimension> auto &d) { return std::tie(d.name, d.multipleOf, d.max); }
auto fields(Is<Parameter> auto &p) {
  return std::tie(p.name, p.kind, p.type, p.shape, p.alignment, p.strideMultiple, p.mayOverlap);
}
auto fields(Is<Precondition> auto &p) { return std::tie(p.condition, p.message); }
auto fields(Is<KernelArgument> auto &a) { return std::tie(a.kind, a.index, a.axis); }
auto fields(Is<Step> auto &s) {
  return std::tie(s.symbol, s.grid[0], s.grid[1], s.grid[2], s.threads, s.staticSharedBytes,
                  s.dynamicSharedBytes, s.arguments, s.zeroed);
}
auto fields(Is<PrintFormat> auto &f) { return std::tie(f.text, f.types); }
auto fields(Is<Plan> auto &p) {
  return std::tie(p.name, p.arch, p.dimensions, p.parameters, p.preconditions, p.steps,
                  p.printFormats, p.configuration);
}

template <typename T>
concept Record = requires(T &record) { fields(record); };

class Writer {
public:
  void write(int64_t value) { append(&value, sizeof value); }
  void write(int value) { append(&value, sizeof value); }
  void write(bool value) { write(static_cast<int>(value)); }
  void write(Parameter::Kind kind) { write(static_cast<int>(kind)); }
  void write(KernelArgument::Kind kind) { write(static_cast<int>(kind)); }
  void write(DType type) { write(std::string(name(type))); }
  void write(const Formula &formula) { write(formula.str()); }

  void write(const std::string &text) {
    write(static_cast<int>(text.size()));
    append(text.data(), text.size());
  }

  template <typename T>
  void write(const std::vector<T> &items) {
    write(static_cast<int>(items.size()));
    for (const T &item : items)
      write(item);
  }

  void write(const Record auto &record) {
    std::apply([this](const auto &...field) { (this->write(field), ...); }, fields(record));
  }

  std::vector<std::byte> bytes;

private:
  void append(const void *data, size_t size) {
    const auto *first = static_cast<const std::byte *>(data);
    bytes.insert(bytes.end(), first, first + size);
  }
};

class Reader {
public:
  explicit Reader(std::span<const std::byte> bytes) : rest(bytes) {}

  bool atEnd() const { return rest.empty(); }

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }

private:
  const std::byte *take(size_t size) {
    if (size > rest.size())
      fail("it ends early");
    return std::exchange(rest, rest.subspan(size)).data();
  }

  template <typename T>
  T nextUpTo(T last) {
    const int value = next<int>();
    if (value < 0 || value > static_cast<int>(last))
      fail("it holds {} where 0 to {} is expected", value, static_cast<int>(last));
    return static_cast<T>(value);
  }

  void read(int64_t &value) { std::memcpy(&value, take(sizeof value), sizeof value); }
  void read(int &value) { std::memcpy(&value, take(sizeof value), sizeof value); }
  void read(bool &value) { value = nextUpTo(true); }
  void read(Parameter::Kind &kind) { kind = nextUpTo(Parameter::Kind::Scalar); }
  void read(KernelArgument::Kind &kind) { kind = nextUpTo(KernelArgument::Kind::PrintBuffer); }
  void read(Formula &formula) { formula = Formula::parse(next<std::string>()); }

  void read(DType &type) {
    const auto text = next<std::string>();
    const std::optional<DType> parsed = parseDType(text);
    if (!parsed)
      fail("it names the unknown element type '{}'", text);
    type = *parsed;
  }

  void read(std::string &text) {
    const size_t size = nextUpTo(INT32_MAX);
    text.assign(reinterpret_cast<const char *>(take(size)), size);
  }

  // Grows item by item, so that a damaged count meets the end of the bytes before it costs memory.
  template <typename T>
  void read(std::vector<T> &items) {
    for (int count = nextUpTo(INT32_MAX); count > 0; --count)
      items.push_back(next<T>());
  }

  void read(Record auto &record) {
    std::apply([this](auto &...field) { (this->read(field), ...); }, fields(record));
  }

  std::span<const std::byte> rest;
};

} // namespace

std::vector<std::byte> encodePlan(const Plan &plan) {
  Writer writer;
  writer.write(artifactFormatVersion);
  writer.write(plan);
  return std::move(writer.bytes);
}

Plan decodePlan(std::span<const std::byte> bytes) {
  Reader reader(bytes);
  int version = 0;
  try {
    version = reader.next<int>();
    if (version < 1)
      fail("its format version is {}", version);
    if (version <= artifactFormatVersion) {
      Plan plan = reader.next<Plan>();
      if (!reader.atEnd())
        fail("bytes follow its end");
      return plan;
    }
  } catch (const Error &error) {
    fail("the launch plan is damaged: {}", error.what());
  }
  fail("the artifact has format version {}, but this flyc reads only up to version {}; upgrade "
       "flyc or compile the kernel again",
       version, artifactFormatVersion);
}

} // namespace flyc
