// Turns the records of device-side print statements into text.
#include "PrintBuffer.h"

#include <fmt/core.h>

#include <bit>
#include <cstdio>

namespace flyc {
namespace {

constexpr int64_t wordBytes = 8;
constexpr uint64_t capacity = printBufferWords - 1;
// Unused words hold no format's index, which shows where a full buffer's records stop.
constexpr uint8_t unusedByte = 0xFF;

std::string valueText(DType type, uint64_t word) {
  if (type == boolean)
    return word ? "true" : "false";
  if (type == f64)
    return fmt::format("{}", std::bit_cast<double>(word));
  if (isFloat(type))
    return fmt::format("{}", static_cast<float>(std::bit_cast<double>(word)));
  return isSignedInteger(type) ? std::to_string(static_cast<int64_t>(word)) : std::to_string(word);
}

void appendLine(std::string &text, const PrintFormat &format, std::span<const uint64_t> values) {
  std::string_view rest = format.text;
  for (size_t i = 0; i < format.types.size(); ++i) {
    const size_t hole = rest.find("{}");
    text += rest.substr(0, hole);
    text += valueText(format.types[i], values[i]);
    rest.remove_prefix(hole + 2);
  }
  text += rest;
  if (!rest.ends_with('\n'))
    text += '\n';
}

} // namespace

PrintBuffer::PrintBuffer(const Device::State &device, const Plan &plan)
    : device(device), plan(plan), memory(device.allocate(printBufferWords * wordBytes)) {
  clear(capacity);
}

std::vector<uint64_t> PrintBuffer::read(int64_t first, int64_t count) const {
  std::vector<uint64_t> words(count);
  device.transfer(words.data(), static_cast<const uint64_t *>(address()) + first, count * wordBytes,
                  Driver::Direction::ToHost);
  return words;
}

void PrintBuffer::clear(int64_t recordWords) const {
  void *stream = device.transferStream.get();
  device.driver->fill(stream, static_cast<uint64_t *>(address()) + 1, unusedByte,
                      recordWords * wordBytes);
  device.driver->fill(stream, address(), 0, wordBytes);
  device.driver->synchronizeStream(stream);
}

void PrintBuffer::drain() {
  if (read(0, 1).front() == 0)
    return;
  device.driver->synchronize(); // Another stream may be in the middle of a record.
  const uint64_t claimed = read(0, 1).front();
  const std::vector<uint64_t> words = read(1, std::min(claimed, capacity));
  clear(std::ssize(words));

  std::string text;
  size_t at = 0;
  while (at < words.size() && words[at] < plan.printFormats.size()) {
    const PrintFormat &format = plan.printFormats[words[at]];
    if (format.types.size() >= words.size() - at)
      break;
    appendLine(text, format, std::span(words).subspan(at + 1));
    at += 1 + format.types.size();
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  if (at < claimed)
    fmt::print(stderr,
               "flyc: some output of {} was dropped: it printed {} words between two "
               "synchronisations, and {} were kept\n",
               plan.name, claimed, at);
}

} // namespace flyc
