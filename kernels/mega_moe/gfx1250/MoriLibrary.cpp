#include "mega_moe/gfx1250/MoriLibrary.h"

#include "common/Rounding.h"
#include "mega_moe/Targets.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

namespace flyc::mega_moe::gfx1250 {
namespace {

constexpr const char *kernel = "ep_dispatch";
constexpr const char *jitFile = "libmori_jit.so", *opsFile = "libmori_ops_v2.so";

/// Empty to leave the search to `dlopen`. Halves from two places might not match.
std::filesystem::path chosenFolder() {
  const char *variable = std::getenv("MORI_V2_LIB_DIR");
  const std::filesystem::path folder = variable ? variable : "";
  std::error_code unreadable;
  const bool hasEither =
      exists(folder / jitFile, unreadable) || exists(folder / opsFile, unreadable);
  return hasEither ? folder : "";
}

void *openHalf(const char *file, const std::string &role) {
  void *handle = dlopen((chosenFolder() / file).c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (!handle)
    throw Error("mega_moe: the mori back end cannot load " + std::string(file) + ", which " + role +
                " (" + dlerror() + "); set MORI_V2_LIB_DIR to the folder of the amd-mori package");
  return handle;
}

void *openBothHalves() {
  void *jit = openHalf(jitFile, "holds mori's C ABI");
  openHalf(opsFile, "registers the kernel ep_dispatch");
  return jit;
}

} // namespace

MoriStruct::MoriStruct(std::string_view schema) {
  static const std::map<std::string, int> sizes = {
      {"p", 8}, {"u64", 8}, {"i64", 8}, {"i32", 4}, {"f32", 4}};
  int alignment = 1;
  std::istringstream items{std::string(schema)};
  for (std::string item; std::getline(items, item, ',');) {
    if (item.empty())
      continue;
    const size_t colon = item.find(':');
    const auto type = sizes.find(colon == std::string::npos ? "" : item.substr(colon + 1));
    demand(type != sizes.end(), "mori's argument '" + item + "' has no type that flyc knows");
    const Field field{roundUp(bytes, type->second), type->second};
    fields.emplace(item.substr(0, colon), field);
    bytes = field.offset + field.size;
    alignment = std::max(alignment, field.size);
  }
  bytes = roundUp(bytes, alignment);
}

std::vector<std::byte> MoriStruct::pack(const MoriFields &values) const {
  std::vector<std::byte> packed(bytes);
  for (const auto &[name, value] : values) {
    const auto found = fields.find(name);
    if (found == fields.end())
      throw Error("mega_moe: this mori's ep_dispatch has no argument '" + std::string(name) + "'");
    const auto [offset, size] = found->second;
    if (size == 4 && value != static_cast<int32_t>(value))
      throw Error("mega_moe: mori's argument '" + std::string(name) +
                  "' has 32 bits, too few for " + std::to_string(value));
    std::memcpy(&packed[offset], &value, size);
  }
  return packed;
}

template <typename Signature>
Signature *MoriLibrary::find(const char *name) const {
  void *symbol = dlsym(jit, name);
  demand(symbol != nullptr, std::string(jitFile) + " has no " + name +
                                "; the mori back end needs a mori with JIT v2, such as 1.2.4");
  return reinterpret_cast<Signature *>(symbol);
}

MoriLibrary::MoriLibrary()
    : jit(openBothHalves()), lastError(find<const char *()>("mori_jit_last_error")),
      create(find<std::remove_pointer_t<decltype(create)>>("mori_jit_plan_create")),
      launchPlan(find<int(void *, const void *, int, void *)>("mori_jit_plan_launch")),
      describe(find<int(void *, char *, int)>("mori_jit_plan_info")),
      destroy(find<void(void *)>("mori_jit_plan_destroy")),
      // These come from the HIP that mori itself links.
      getDevice(find<int(int *)>("hipGetDevice")), setDevice(find<int(int)>("hipSetDevice")),
      layout(readArguments()) {}

void MoriLibrary::failed(const std::string &action) const {
  const char *reason = lastError();
  throw Error("mega_moe: mori cannot " + action + ": " + (reason ? reason : "it gives no reason"));
}

MoriStruct MoriLibrary::readArguments() const {
  const char *schema = find<const char *(const char *)>("mori_jit_plan_args_schema")(kernel);
  if (!schema)
    failed(std::string("find ep_dispatch, which ") + opsFile + " should register");
  MoriStruct parsed(schema);
  const int size = find<int(const char *)>("mori_jit_plan_args_size")(kernel);
  demand(size == parsed.size(), "mori's arguments take " + std::to_string(size) +
                                    " bytes, but its schema describes " +
                                    std::to_string(parsed.size()));
  return parsed;
}

bool MoriLibrary::takes(std::string_view field) const {
  const char *schema = find<const char *(const char *)>("mori_jit_plan_request_schema")(kernel);
  if (!schema)
    failed("describe the request for its dispatch");
  return ("," + std::string(schema)).find("," + std::string(field) + ":") != std::string::npos;
}

void MoriLibrary::checkSameHip(Device device) const {
  Dl_info theirs{};
  dladdr(reinterpret_cast<void *>(getDevice), &theirs);
  const std::string path = theirs.dli_fname ? theirs.dli_fname : "an unknown library";
  const std::string ours = device.isEmulated() ? "the emulator" : inspectHipDriver().library;
  std::error_code unreadable;
  const bool isSame = device.isEmulated() ? dlsym(jit, "flycEmuOpenDevice") != nullptr
                                          : std::filesystem::equivalent(path, ours, unreadable);
  demand(isSame, "mori calls HIP in " + path + ", but the device belongs to " + ours);
}

void MoriLibrary::on(Device device, const std::function<void()> &work) const {
  int before = 0;
  if (getDevice(&before) != 0 || setDevice(device.ordinal()) != 0)
    throw Error("mega_moe: the HIP that mori uses has no device " +
                std::to_string(device.ordinal()));
  work();
  setDevice(before);
}

MoriLibrary::Plan MoriLibrary::createPlan(Device device, const MoriFields &request) const {
  checkSameHip(device);
  std::vector<const char *> names;
  std::vector<long long> values;
  for (const auto &[name, value] : request) {
    names.push_back(name);
    values.push_back(value);
  }
  void *plan = nullptr;
  on(device, [&] {
    plan = create(kernel, device.arch().c_str(), names.data(), values.data(),
                  static_cast<int>(names.size()));
  });
  if (!plan)
    failed("build its dispatch");
  return {plan, destroy};
}

void MoriLibrary::launch(const Plan &plan, const MoriFields &values, const Stream &stream) const {
  const std::vector<std::byte> packed = layout.pack(values);
  int status = 0;
  on(stream.device(),
     [&] { status = launchPlan(plan.get(), packed.data(), layout.size(), stream.handle()); });
  if (status != 0)
    failed("launch its dispatch");
}

int64_t MoriLibrary::info(const Plan &plan, std::string_view key) const {
  const int length = describe(plan.get(), nullptr, 0);
  std::string text(std::max(length, 0), '\0');
  if (length < 0 || describe(plan.get(), text.data(), length) < 0)
    failed("describe its dispatch");
  const std::string label = "\n" + std::string(key) + "=";
  const size_t place = text.insert(0, "\n").find(label);
  demand(place != std::string::npos, "mori does not report its dispatch's " + std::string(key));
  return std::strtoll(&text[place + label.size()], nullptr, 10);
}

} // namespace flyc::mega_moe::gfx1250
