"""How ROCm/aiter launches its hand-written GEMMs on gfx942 and gfx950.

It prints the options of `flyc estimate` for one of them:

    flyc estimate $(python bench/vendor_launches.py FILE.co M N K)
"""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

# The kernels prefetch past the ends of their operands, and round rows up to whole tiles.
PADDING_BYTES = 1 << 16


@dataclass(frozen=True)
class Gemm:
    """D[m, n] = sum over k of A[m, k] B[n, k], in `slices` parts of k."""

    code_object: Path
    m: int
    n: int
    k: int
    slices: int = 1
    out_bytes: int = 2
    bias: bool = False

    @property
    def family(self) -> str:
        return self.code_object.parent.name

    @property
    def tile(self) -> tuple[int, int]:
        sides = re.findall(r"_(\d+)x(\d+)(?=[_.])", self.code_object.name)
        if not sides:
            raise ValueError(f"the name {self.code_object.name} gives no tile")
        return int(sides[-1][0]), int(sides[-1][1])

    @property
    def element_bytes(self) -> float:
        return {"bf16gemm": 2, "f4gemm": 0.5}.get(self.family, 1)


@dataclass(frozen=True)
class Buffer:
    size: int


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, int, int]
    # By byte offset. An int is a u32, and a float an f32.
    arguments: dict[int, Buffer | int | float]
    # The output is zeroed first, if this is not 0.
    zeroed_bytes: int = 0
    threads: int = 256

    def options(self) -> list[str]:
        words = ["--grid", ",".join(map(str, self.grid)), "--block", str(self.threads)]
        for offset, value in self.arguments.items():
            if isinstance(value, Buffer):
                text = f"buffer:{value.size}"
            else:
                text = f"{'f32' if isinstance(value, float) else 'u32'}:{value}"
            words += ["--arg", f"{offset:#x}={text}"]
        return words


def ceil_divide(a: int, b: int) -> int:
    return -(-a // b)


def matrix(rows: int, row_bytes: float, tile_rows: int = 1) -> Buffer:
    return Buffer(int(ceil_divide(rows, tile_rows) * tile_rows * row_bytes) + PADDING_BYTES)


def launch_of(gemm: Gemm) -> Launch:
    m, n, k, slices = gemm.m, gemm.n, gemm.k, gemm.slices
    tile_m, tile_n = gemm.tile
    columns, rows = ceil_divide(n, tile_n), ceil_divide(m, tile_m)
    a, b = matrix(m, k * gemm.element_bytes), matrix(n, k * gemm.element_bytes)
    d = matrix(m, n * gemm.out_bytes, tile_m)
    zeroed = m * n * gemm.out_bytes if slices > 1 else 0
    arguments: dict[int, Buffer | int | float]

    if gemm.family == "bf16gemm":
        # The first slice zeroes the output itself, and tells the others through the last buffer.
        arguments = {0x00: d, 0x20: a, 0x30: b, 0x40: 1.0, 0x60: n * gemm.out_bytes}
        arguments |= {0x80: n * gemm.out_bytes, 0xA0: 2 * k, 0xC0: 2 * k, 0xE0: m, 0xF0: n}
        arguments |= {0x100: k, 0x110: slices, 0x120: int(gemm.out_bytes == 2)}
        arguments |= {0x130: matrix(n, 2), 0x140: int(gemm.bias), 0x15C: 0}
        arguments |= {0x150: Buffer(max(4 * rows * columns, 4096))}
        return Launch((columns, rows, slices), arguments)

    if gemm.family == "f4gemm":
        if slices & (slices - 1):
            raise ValueError(f"an MXFP4 GEMM's slices must be a power of two, not {slices}")
        groups = ceil_divide(k, 256) * 8
        arguments = {0x00: d, 0x20: a, 0x30: b, 0x40: 1.0, 0x80: n, 0xA0: k, 0xC0: k, 0xE0: m}
        arguments |= {0xF0: n, 0x100: k, 0x110: matrix(m, groups, 256)}
        arguments |= {0x120: matrix(n, groups, 256), 0x130: groups, 0x150: groups}
        arguments |= {0x170: slices.bit_length() - 1, 0x17C: 0}
        return Launch((columns, rows, slices), arguments, zeroed)

    arguments = {0x00: d, 0x10: a, 0x20: b, 0x50: matrix(n, 4), 0x60: m, 0x70: n, 0x80: k}
    arguments |= {0x90: k, 0xA0: k, 0xB0: 2 * n, 0xC0: slices}
    if gemm.family == "i8gemm":
        arguments |= {0x30: matrix(m, 4), 0x40: matrix(n, 4), 0xCC: 0}
    elif gemm.family == "fp8gemm_blockscale":
        blocks = k // 128
        arguments |= {0x30: matrix(m, 4 * blocks), 0x40: matrix(columns, 4 * blocks)}
        arguments |= {0xD0: m, 0xE0: columns, 0xF0: blocks, 0xFC: 0}
    else:
        raise ValueError(f"no launch is known for the kernels in {gemm.code_object.parent}")
    return Launch((columns * slices, rows, 1), arguments, zeroed)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the options of `flyc estimate`.")
    parser.add_argument("code_object", type=Path, help="a GEMM under aiter's hsa/")
    for size in "MNK":
        parser.add_argument(size, type=int)
    parser.add_argument("--slices", type=int, default=1, help="the parts of K")
    args = parser.parse_args()
    try:
        launch = launch_of(Gemm(args.code_object, args.M, args.N, args.K, args.slices))
    except ValueError as error:
        parser.error(str(error))
    print(args.code_object, *launch.options())


if __name__ == "__main__":
    main()
