// AMD's instructions by name, for where tiles do not reach. The compiler still counts their waits
// and knows what they touch, and a target that lacks one is an error at the author's line.
//
//   Value pointer = amd::scalarLoad(table, {3});
//   Value column = amd::dsReadTr(sV, {row, first});
#pragma once

#include "flyc/Builder.h"

#pragma GCC visibility push(default)
namespace flyc::amd {

/// `load`, but an error unless it can be a scalar buffer load: read-only memory, the same indices
/// in all lanes, and aligned dwords.
Value scalarLoad(const View &view, const Operands &indices, int length = 1, Loc loc = Loc::here());

/// `load` and `store` by buffer instructions, of 1, 2, 4, 8, 12 or 16 bytes at a time. They need no
/// branch for the bounds, but a launch is refused if the view spans 2 GiB.
Value bufferLoad(const View &view, const Operands &indices, int length = 1, Access access = {},
                 Loc loc = Loc::here());
void bufferStore(const View &view, const Operands &indices, const Operand &value,
                 Access access = {});

/// A transposing read of shared memory: b4, b8 or b16, by the view's type. Each lane points at n
/// adjacent elements: 8 bytes on gfx950, 16 on gfx1250. Joined in lane order, those of each 16
/// lanes (gfx1250: 8) form n rows, and lane p gets column p. A `load` of a transposed tile uses it
/// unasked.
Value dsReadTr(const View &view, const Operands &indices, Loc loc = Loc::here());

/// One instruction on each lane's vectors, as the atom's distributions lay them out.
Value mfma(const MmaAtom &atom, const Operand &a, const Operand &b, const Operand &c);

/// The codes that `cbsz` and `blgp` take.
enum class Format { E4M3, E5M2, E2M3, E3M2, E2M1 };
struct ScaledInput {
  /// A vector of any type, with as many bits as the format needs.
  Operand data;
  Format format;
  /// A dword of e8m0 scales, and `opsel`: the byte of it to use (gfx1250: the half of the wave).
  Operand scales;
  int select = 0;
};
Value mfmaScale(const MmaAtom &atom, const ScaledInput &a, const ScaledInput &b, const Operand &c);

/// From 0 to 3. The SIMD issues from its waves of higher priority first.
void setPriority(int priority, Loc loc = Loc::here());
/// Pauses for `units` times 64 cycles.
void sleep(int units, Loc loc = Loc::here());

/// Kinds of instruction, as LLVM's scheduling masks name them.
enum Instructions {
  Nothing = 0,
  Valu = 0x2,
  Salu = 0x4,
  Matrix = 0x8,
  GlobalReads = 0x20,
  GlobalWrites = 0x40,
  SharedReads = 0x100,
  SharedWrites = 0x200,
  Transcendental = 0x400,
};
/// Only the kinds in `mayCross` are moved across this point.
void schedBarrier(int mayCross = Nothing, Loc loc = Loc::here());
/// The next group of a pipeline for LLVM's scheduler to build: `count` instructions of `kinds`.
void schedGroup(int kinds, int count, int pipeline = 0, Loc loc = Loc::here());

enum class Register : char { Vector = 'v', Scalar = 's', Accumulator = 'a', Immediate = 'i' };
struct Result {
  Register where;
  DType type;
  int length = 1;
};
struct Input {
  Register where;
  Operand value;
};
/// Inline assembly, in which $0, $1... stand for the results and then the inputs. What else it
/// changes (SCC, VCC, EXEC, M0, named registers, memory) is worked out from the text. LLVM adds no
/// waits for it; the checker reports those that are missing.
std::vector<Value> assembly(std::string_view text, const std::vector<Result> &results = {},
                            const std::vector<Input> &inputs = {}, Loc loc = Loc::here());

} // namespace flyc::amd
#pragma GCC visibility pop
