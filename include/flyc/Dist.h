// Which thread holds which element of a tile. Registers, lanes and waves each count through a list
// of modes, first mode fastest, and each mode steps along one axis of the tile:
//
//   Dist d(2, /*registers*/ {{4, 1, 1}}, /*lanes*/ {{16, 0, 1}, {4, 1, 4}}, /*waves*/ {});
//
// is a 16x16 tile in which lane 35 = 3 + 16 * 2 holds row 3, columns 8 to 11. It prints as
// "registers [4:(0,1)], lanes [16:(1,0), 4:(0,4)], waves []".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

/// Static extents, or a coordinate within them.
using Shape = std::vector<int64_t>;

/// "128x32".
std::string shapeText(const Shape &shape);

class Dist {
public:
  /// `size` steps of `stride` along `axis`. With stride 0, those threads hold the same elements.
  struct Mode {
    int64_t size = 1;
    int axis = 0;
    int64_t stride = 0;
    bool operator==(const Mode &) const = default;
  };
  using Modes = std::vector<Mode>;

  static constexpr int maxRank = 8;
  static constexpr int maxRegisters = 4096;

  /// The modes of each axis must reach every coordinate exactly once; they give the tile's shape.
  Dist(int rank, const Modes &registers, const Modes &lanes, const Modes &waves);

  /// Hands out `shape` in runs of up to `vector` elements, to lanes, then waves, then further
  /// registers. `order` lists the axes from fastest to slowest; by default the last is fastest.
  static Dist blocked(const Shape &shape, int vector, int lanes, int waves,
                      std::vector<int> order = {});

  int rank() const { return static_cast<int>(extents.size()); }
  const Shape &shape() const { return extents; }
  const Modes &registers() const { return registerModes; }
  const Modes &lanes() const { return laneModes; }
  const Modes &waves() const { return waveModes; }
  /// Elements per thread.
  int registerCount() const { return count(registerModes); }
  int laneCount() const { return count(laneModes); }
  int waveCount() const { return count(waveModes); }

  /// The coordinate of one thread's element.
  Shape at(int wave, int lane, int reg) const;

  /// The result of a reduction: `axis` has extent 1, and the threads along it hold copies.
  Dist reduced(int axis) const;
  /// The same elements in the same registers, with the two axes of a matrix exchanged.
  Dist transposed() const;
  /// The same threads with fewer registers, covering `shape`.
  Dist cropped(const Shape &shape) const;

  std::string str() const;
  bool operator==(const Dist &) const = default;

private:
  static int count(const Modes &modes);

  Shape extents;
  Modes registerModes;
  Modes laneModes;
  Modes waveModes;
};

} // namespace flyc
#pragma GCC visibility pop
