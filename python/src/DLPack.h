// DLPack as of version 1.3. Distributions still ship the header of 0.6, so the later additions to
// its ABI are declared here.
#pragma once

#include "flyc/DType.h"

#include <dlpack/dlpack.h>

namespace flyc::python::dlpack {

inline constexpr uint32_t majorVersion = 1;
inline constexpr uint64_t flagReadOnly = 1, flagCopied = 2, flagSubBytePadded = 4;

struct Version {
  uint32_t major, minor;
};

struct VersionedTensor {
  Version version;
  void *context;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  DLTensor tensor;
};

/// What a tensor type offers as `__dlpack_c_exchange_api__`: a view with no Python call.
struct ExchangeApi {
  Version version;
  const ExchangeApi *older;
  void *allocate, *managedFromObject, *managedToObject;
  /// May be null. These two return 0, or set a Python error.
  int (*view)(void *object, DLTensor *tensor);
  int (*currentStream)(DLDeviceType type, int32_t index, void **stream);
};

struct TypeRow {
  DType type;
  DLDataType code;
};

/// Four-bit types go two to an element of two lanes, as PyTorch has them.
inline constexpr TypeRow types[] = {
    {bf16, {kDLBfloat, 16, 1}}, {f32, {kDLFloat, 32, 1}}, {f16, {kDLFloat, 16, 1}},
    {f64, {kDLFloat, 64, 1}},   {i4, {kDLInt, 4, 2}},     {i8, {kDLInt, 8, 1}},
    {i16, {kDLInt, 16, 1}},     {i32, {kDLInt, 32, 1}},   {i64, {kDLInt, 64, 1}},
    {u8, {kDLUInt, 8, 1}},      {u16, {kDLUInt, 16, 1}},  {u32, {kDLUInt, 32, 1}},
    {u64, {kDLUInt, 64, 1}},    {boolean, {6, 8, 1}},     {f8e4m3, {10, 8, 1}},
    {f8e4m3fnuz, {11, 8, 1}},   {f8e5m2, {12, 8, 1}},     {f8e5m2fnuz, {13, 8, 1}},
    {e8m0, {14, 8, 1}},         {f4e2m1, {17, 4, 2}},
};

} // namespace flyc::python::dlpack
