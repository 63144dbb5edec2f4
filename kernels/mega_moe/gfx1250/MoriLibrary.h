// The C ABI of ROCm's mori, opened at run time. It has two halves: libmori_jit.so holds the calls,
// and libmori_ops_v2.so registers the kernel `ep_dispatch` with it.
#pragma once

#include "flyc/Runtime.h"

namespace flyc::mega_moe::gfx1250 {

/// Numbers or addresses, by mori's names for them.
using MoriFields = std::vector<std::pair<const char *, long long>>;

/// The C struct that a schema such as "window:u64,rank:i32," describes.
class MoriStruct {
public:
  explicit MoriStruct(std::string_view schema);

  int size() const { return bytes; }
  /// The fields that are not given are zero.
  std::vector<std::byte> pack(const MoriFields &values) const;

private:
  struct Field {
    int offset;
    int size;
  };
  std::map<std::string, Field, std::less<>> fields;
  int bytes = 0;
};

/// Both halves, which then stay loaded. It looks in MORI_V2_LIB_DIR, and then where `dlopen` does.
class MoriLibrary {
public:
  /// Throws an error that names what is missing.
  MoriLibrary();

  const MoriStruct &arguments() const { return layout; }
  /// Whether a plan's request may have this field. mori refuses those that it does not know.
  bool takes(std::string_view field) const;

  /// A compiled dispatch on one device. It must outlive the work that it queued.
  using Plan = std::shared_ptr<void>;
  /// This runs hipcc, unless mori has the kernel in its cache.
  Plan createPlan(Device device, const MoriFields &request) const;
  void launch(const Plan &plan, const MoriFields &values, const Stream &stream) const;
  /// What mori says of a plan: "gridX", "blockX" or "sharedBytes".
  int64_t info(const Plan &plan, std::string_view key) const;

private:
  template <typename Signature>
  Signature *find(const char *name) const;
  [[noreturn]] void failed(const std::string &action) const;
  MoriStruct readArguments() const;
  /// Another copy of HIP would not know the device's streams and memory.
  void checkSameHip(Device device) const;
  /// mori works on whichever device is current.
  void on(Device device, const std::function<void()> &work) const;

  void *jit;
  const char *(*lastError)();
  void *(*create)(const char *, const char *, const char *const *, const long long *, int);
  int (*launchPlan)(void *, const void *, int, void *);
  int (*describe)(void *, char *, int);
  void (*destroy)(void *);
  int (*getDevice)(int *);
  int (*setDevice)(int);
  MoriStruct layout;
};

} // namespace flyc::mega_moe::gfx1250
