// Reads and writes .npy files.
#include "flyc/HostArray.h"

#include "Support/Elements.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/NpyHeader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace flyc {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

struct NumpyType {
  DType type;
  /// The item's description, less its byte order.
  std::string_view code;
};

constexpr std::array<NumpyType, 12> numpyTypes{{
    {boolean, "b1"},
    {i8, "i1"},
    {i16, "i2"},
    {i32, "i4"},
    {i64, "i8"},
    {u8, "u1"},
    {u16, "u2"},
    {u32, "u4"},
    {u64, "u8"},
    {f16, "f2"},
    {f32, "f4"},
    {f64, "f8"},
}};

bool numpyLacks(DType type) { return std::ranges::count(numpyTypes, type, &NumpyType::type) == 0; }

/// The type of the items in which a file holds elements of `type`.
DType carrierOf(DType type) {
  if (!numpyLacks(type))
    return type;
  return bitWidth(type) == 16 ? u16 : u8;
}

struct CloseFile {
  void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void failWithErrno() { fail("{}", std::generic_category().message(errno)); }

File openFile(const std::string &path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file)
    failWithErrno();
  return file;
}

/// Grows with what arrives, so that a false length in a header costs no memory.
std::string readUpTo(std::FILE *file, size_t count) {
  constexpr size_t chunk = 1 << 20;
  std::string bytes;
  while (bytes.size() < count && std::feof(file) == 0) {
    const size_t had = bytes.size();
    bytes.resize(had + std::min(chunk, count - had));
    bytes.resize(had + std::fread(&bytes[had], 1, bytes.size() - had, file));
    if (std::ferror(file) != 0)
      failWithErrno();
  }
  return bytes;
}

std::string readExactly(std::FILE *file, size_t count, std::string_view what) {
  std::string bytes = readUpTo(file, count);
  if (bytes.size() < count)
    fail("it is truncated: {} takes {} bytes, but only {} are there", what, count, bytes.size());
  return bytes;
}

NpyHeader readHeader(std::FILE *file) {
  const std::string start = readUpTo(file, magic.size());
  if (start.empty())
    fail("it is empty");
  if (start.starts_with("PK"))
    fail("it is a zip archive, as np.savez and torch.save write; use np.save");
  if (!magic.starts_with(start))
    fail("it is not a .npy file");
  const std::string version = readExactly(file, 2, "the format version");
  const int major = static_cast<uint8_t>(version[0]);
  const int minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    fail("its format version is {}.{}, and only 1.0, 2.0 and 3.0 are known", major, minor);

  const std::string lengthBytes = readExactly(file, major == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  return NpyHeader::parse(readExactly(file, length, "the header"));
}

/// What a header says of its items.
struct Items {
  DType carrier;
  /// What each item is one element of. Empty where the file does not say.
  std::optional<DType> element;
  bool bigEndian;
};

Items itemsOf(const NpyHeader &header) {
  std::string_view code = header.item;
  const bool bigEndian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0)
    code.remove_prefix(1);

  const auto known = std::ranges::find(numpyTypes, code, &NumpyType::code);
  if (!header.field.empty()) {
    const std::optional<DType> named = parseDType(header.field);
    if (!named || known == numpyTypes.end() || known->type != carrierOf(*named))
      fail("it holds records, not numbers");
    return {known->type, named, bigEndian};
  }
  if (known != numpyTypes.end())
    return {known->type, known->type, bigEndian};
  // What ml_dtypes' types leave in a file.
  if (code == "V2")
    return {u16, bf16, bigEndian};
  if (code == "f1")
    return {u8, f8e5m2, bigEndian};
  if (code == "V1")
    return {u8, std::nullopt, bigEndian};
  fail("its element type '{}' is not supported", header.item);
}

/// From the first axis being fastest to the last.
std::string toRowMajor(const std::string &bytes, const std::vector<int64_t> &shape, int itemBytes) {
  std::vector<int64_t> strides;
  int64_t stride = itemBytes;
  for (int64_t extent : shape) {
    strides.push_back(stride);
    stride *= extent;
  }
  std::string result(bytes.size(), '\0');
  for (int64_t index = 0; index < std::ssize(bytes) / itemBytes; ++index) {
    int64_t source = 0;
    int64_t rest = index;
    for (size_t axis = shape.size(); rest > 0; rest /= shape[axis]) {
      --axis;
      source += rest % shape[axis] * strides[axis];
    }
    std::copy_n(&bytes[source], itemBytes, &result[index * itemBytes]);
  }
  return result;
}

/// The file's items in our byte and axis order, as their carrier type.
HostArray readItems(std::FILE *file, const NpyHeader &header, const Items &items) {
  const int itemBytes = bitWidth(items.carrier) / 8;
  const int64_t count = elementCount(items.carrier, header.shape);
  const std::string what = describeArray(items.element.value_or(items.carrier), header.shape);
  std::string bytes = readExactly(file, count * itemBytes, what);
  if (!readUpTo(file, 1).empty())
    fail("more data follows its {}", what);

  if (items.bigEndian)
    for (auto item = bytes.begin(); item != bytes.end(); item += itemBytes)
      std::reverse(item, item + itemBytes);
  if (header.fortranOrder)
    bytes = toRowMajor(bytes, header.shape, itemBytes);
  return HostArray::fromBytes(items.carrier, header.shape, bytes.data(), bytes.size());
}

/// Gives each item the type `type`. A four-bit element arrives in a byte of its own.
HostArray asElements(HostArray items, DType type) {
  if (type == items.type())
    return items;
  if (bitWidth(type) != 4)
    return items.reinterpreted(type);
  HostArray packed(type, items.shape());
  for (int64_t i = 0; i < items.size(); ++i) {
    const uint64_t byte = items.bits(i);
    const bool signExtended = type == i4 && byte >= 0xF8;
    if (byte > 0x0F && !signExtended)
      fail("item {} is {:#04x}, which is not one {}; save packed pairs as uint8", i, byte,
           name(type));
    packed.setBits(i, byte);
  }
  return packed;
}

HostArray readArray(std::FILE *file, std::optional<DType> expected) {
  const NpyHeader header = readHeader(file);
  const Items items = itemsOf(header);
  if (!items.element && !expected)
    fail("it holds untyped bytes ('{}'), so the element type must be given", header.item);
  const DType type = expected ? *expected : *items.element;

  const bool couldCarry = numpyLacks(type) && carrierOf(type) == items.carrier;
  if (items.element ? items.element == type : couldCarry)
    return asElements(readItems(file, header, items), type);
  if (couldCarry && items.element == items.carrier)
    return readItems(file, header, items).reinterpreted(type);
  fail("it holds {}, but {} is expected{}", items.element ? name(*items.element) : "untyped bytes",
       name(type),
       numpyLacks(type) ? fmt::format(" (or its bits, as {})", name(carrierOf(type))) : "");
}

/// All that comes before the data, padded to NumPy's alignment.
std::string preambleOf(const HostArray &array) {
  const DType carrier = carrierOf(array.type());
  NpyHeader header{.item = bitWidth(carrier) == 8 ? "|" : "<", .shape = array.shape()};
  header.item += std::ranges::find(numpyTypes, carrier, &NumpyType::type)->code;
  if (numpyLacks(array.type()))
    header.field = name(array.type());

  constexpr size_t alignment = 64;
  constexpr size_t fixedBytes = magic.size() + 4;
  std::string text = header.str();
  text.append(alignment - 1 - (fixedBytes + text.size()) % alignment, ' ').append("\n");
  if (text.size() > UINT16_MAX)
    fail("a .npy header cannot hold {} axes", array.rank());
  const std::array<char, 4> versionAndLength = {1, 0, static_cast<char>(text.size()),
                                                static_cast<char>(text.size() >> 8)};
  return std::string(magic).append(versionAndLength.data(), versionAndLength.size()) + text;
}

} // namespace

HostArray readNpy(const std::string &path, std::optional<DType> expected) {
  try {
    return readArray(openFile(path).get(), expected);
  } catch (const Error &error) {
    fail("cannot read {}: {}", path, error.what());
  }
}

void writeNpy(const std::string &path, const HostArray &array) {
  std::string contents = preambleOf(array);
  if (bitWidth(array.type()) == 4) {
    for (int64_t i = 0; i < array.size(); ++i)
      contents.push_back(static_cast<char>(array.bits(i)));
  } else {
    contents.append(reinterpret_cast<const char *>(array.data()), array.bytes().size());
  }
  writeFile(path, contents);
}

} // namespace flyc
