// NumPy's .npy files:
//
//   HostArray x = readNpy("x.npy", bf16);   // from np.save("x.npy", x.astype(ml_dtypes.bfloat16))
//   writeNpy("y.npy", x);                   // for np.load("y.npy").view(ml_dtypes.bfloat16)
#pragma once

#include "flyc/HostArray.h"

#include <optional>
#include <string>

#pragma GCC visibility push(default)
namespace flyc {

/// Reads format versions 1 to 3, in either byte order and either axis order. Values are never
/// converted: a file of another type than `expected` is an error.
///
/// NumPy has no name for bf16, the fp8s, e8m0, f4e2m1 or i4. They are read from
/// - what `writeNpy` writes;
/// - what ml_dtypes writes, which is untyped: one element an item, even of four bits;
/// - uint16 (bf16) or uint8 holding the bits, with four-bit elements packed in pairs, the even one
///   in the low nibble, so that the result's last extent is twice the file's.
/// The last two need `expected`, but for ml_dtypes' bfloat16 and float8_e5m2, which can be told.
HostArray readNpy(const std::string &path, std::optional<DType> expected = std::nullopt);

/// A type that NumPy lacks goes as a record whose one field has the type's name and holds one
/// element's bits: `[('f8e4m3fnuz', '|u1')]`. So a file cannot be taken for another fp8.
void writeNpy(const std::string &path, const HostArray &array);

} // namespace flyc
#pragma GCC visibility pop
