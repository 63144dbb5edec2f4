"""Ordinary FlyDSL kernels for gfx950, as peers in compile_speed.py.

They take whole tiles only, so they give FlyDSL's compiler less to do than ours has.
"""

# mypy: disable-error-code="untyped-decorator"

from collections.abc import Callable
from typing import Any

import flydsl.compiler as flydsl
import flydsl.expr as fx

WAVE = 64
THREADS = 256
LOG2_E = 1.4426950408889634
OPERAND_COPIES = (fx.make_tiled_copy_A, fx.make_tiled_copy_B)


def wide_copy(dtype: Any) -> Any:
    return fx.make_copy_atom(fx.UniversalCopy128b(), dtype)


def own_runs(row: Any, run: int) -> Any:
    """This thread's runs of `run` elements, as (element, run)."""
    threads = fx.logical_divide(row, fx.make_layout(run, 1))
    return fx.logical_divide(threads, (None, THREADS))[None, (fx.thread_idx.x, None)]


def read(source: Any, dtype: Any) -> Any:
    registers = fx.make_fragment_like(source)
    fx.copy(wide_copy(dtype), source, registers)
    return registers.load()


def write(target: Any, values: Any, dtype: Any) -> None:
    registers = fx.make_fragment_like(target)
    registers.store(values.to(dtype))
    fx.copy(wide_copy(dtype), registers, target)


def hardware(instruction: Any, value: Any) -> Any:
    """The instruction itself, where `fx.exp2` and its kin would link ROCm's maths library."""
    return fx.Float32(instruction(fx.Float32.ir_type, value.ir_value()))


def across_workgroup(value: Any, combine: Callable[[Any, Any], Any], slot: int) -> Any:
    waves = THREADS // WAVE
    for distance in (1, 2, 4, 8, 16, 32):
        value = combine(value, fx.gpu.shuffle_xor(value, distance, WAVE))
    partial = fx.make_view(fx.get_dyn_shared(fx.Float32), fx.make_layout((waves, 2), (1, waves)))
    partial[fx.thread_idx.x // WAVE, slot] = value
    fx.gpu.barrier()
    value = partial[0, slot]
    for wave in range(1, waves):
        value = combine(value, partial[wave, slot])
    return value


@flydsl.kernel
def add_kernel(a: fx.Tensor, b: fx.Tensor, c: fx.Tensor) -> None:
    row = fx.block_idx.x
    total = read(own_runs(a[row, None], 4), fx.Float32) + read(
        own_runs(b[row, None], 4), fx.Float32
    )
    write(own_runs(c[row, None], 4), total, fx.Float32)


@flydsl.kernel
def softmax_kernel(x: fx.Tensor, y: fx.Tensor) -> None:
    row = fx.block_idx.x
    values = read(own_runs(x[row, None], 8), fx.BFloat16).to(fx.Float32)
    peak = across_workgroup(values.reduce("max"), lambda a, b: a.maximumf(b), 0)
    powers = fx.Vector.from_elements([hardware(fx.rocdl.exp2, x) for x in (values - peak) * LOG2_E])
    total = across_workgroup(powers.reduce("add"), lambda a, b: a + b, 1)
    write(own_runs(y[row, None], 8), powers * (1.0 / total), fx.BFloat16)


@flydsl.kernel
def rmsnorm_kernel(x: fx.Tensor, weight: fx.Tensor, y: fx.Tensor) -> None:
    row = fx.block_idx.x
    values = read(own_runs(x[row, None], 8), fx.BFloat16).to(fx.Float32)
    gain = read(own_runs(weight[0, None], 8), fx.BFloat16).to(fx.Float32)
    squares = across_workgroup((values * values).reduce("add"), lambda a, b: a + b, 0)
    scale = hardware(fx.rocdl.rsq, squares / (values.numel * THREADS) + 1e-5)
    write(own_runs(y[row, None], 8), values * scale * gain, fx.BFloat16)


def as_rows(tensor: Any, rows: Any, columns: int) -> Any:
    return fx.Tensor(
        fx.make_view(fx.get_iter(tensor), fx.make_layout((rows, columns), (columns, 1)))
    )


@flydsl.jit
def add(a: fx.Tensor, b: fx.Tensor, c: fx.Tensor, rows: fx.Int32) -> None:
    add_kernel(as_rows(a, rows, 1024), as_rows(b, rows, 1024), as_rows(c, rows, 1024)).launch(
        grid=(rows, 1, 1), block=(THREADS, 1, 1)
    )


@flydsl.jit
def softmax(x: fx.Tensor, y: fx.Tensor, rows: fx.Int32) -> None:
    softmax_kernel(as_rows(x, rows, 4096), as_rows(y, rows, 4096)).launch(
        grid=(rows, 1, 1), block=(THREADS, 1, 1), smem=32
    )


@flydsl.jit
def rmsnorm(x: fx.Tensor, weight: fx.Tensor, y: fx.Tensor, rows: fx.Int32) -> None:
    rmsnorm_kernel(as_rows(x, rows, 4096), as_rows(weight, 1, 4096), as_rows(y, rows, 4096)).launch(
        grid=(rows, 1, 1), block=(THREADS, 1, 1), smem=32
    )


def gemm_waves(tile: int) -> int:
    """As in Triton's kernels."""
    return tile // 32


@flydsl.kernel
def gemm_kernel(
    a: fx.Tensor, b: fx.Tensor, c: fx.Tensor, steps: fx.Int32, tile: fx.Constexpr[int]
) -> None:
    """Both operands pass through two stages of LDS, and are loaded a tile ahead."""
    thread, row, column = fx.thread_idx.x, fx.block_idx.x, fx.block_idx.y
    wide = wide_copy(fx.BFloat16)
    waves = gemm_waves(tile)
    mma = fx.make_tiled_mma(
        fx.make_mma_atom(fx.rocdl.MFMA(16, 16, 32, fx.BFloat16)),
        fx.make_layout((2, waves // 2, 1), (1, 2, 0)),
    )
    mover = fx.make_tiled_copy_tv(
        wide, fx.make_ordered_layout((8 * waves, 8), (1, 0)), fx.make_ordered_layout((1, 8), (0, 1))
    ).get_slice(thread)
    readers = [make(wide, mma).get_slice(thread) for make in OPERAND_COPIES]
    shared = fx.make_view(
        fx.get_dyn_shared(fx.BFloat16),
        fx.make_composed_layout(
            fx.static(fx.SwizzleType.get(3, 3, 3)),
            fx.make_ordered_layout((tile, 64, 4), (1, 0, 2)),
        ),
    )
    sources = [
        mover.partition_S(fx.flat_divide(a, (tile, 64))[None, None, row, None]),
        mover.partition_S(fx.flat_divide(b, (tile, 64))[None, None, column, None]),
    ]
    staged = mover.partition_D(shared)
    in_flight = [fx.make_fragment_like(staged[None, None, None, 0]) for _ in sources]
    result = fx.flat_divide(c, (tile, tile))[None, None, row, column]
    mine = mma.thr_slice(thread)
    operands = [
        mine.make_fragment_A(shared[None, None, 0]),
        mine.make_fragment_B(shared[None, None, 0]),
    ]
    sums = mine.make_fragment_C(result)
    sums.fill(0)

    def fetch(step: Any) -> None:
        for side in fx.range_constexpr(2):
            fx.copy(wide, sources[side][None, None, None, step % steps], in_flight[side])

    def advance(step: Any, stage: int) -> None:
        for side in fx.range_constexpr(2):
            fx.copy(wide, in_flight[side], staged[None, None, None, 2 * stage + side])
        fetch(step + 1)
        fx.gpu.barrier()
        for side in fx.range_constexpr(2):
            part = readers[side].partition_S(shared)[None, None, None, 2 * stage + side]
            fx.copy(wide, part, readers[side].retile(operands[side]))
        fx.gemm(mma, sums, operands[0], operands[1], sums)

    fetch(fx.Int32(0))
    for step in range(0, steps, 2):
        advance(fx.Int32(step), 0)
        advance(fx.Int32(step) + 1, 1)

    narrow = fx.make_copy_atom(fx.UniversalCopy16b(), fx.BFloat16)
    writer = fx.make_tiled_copy_C(narrow, mma).get_slice(thread)
    rounded = fx.make_fragment_like(sums, fx.BFloat16)
    rounded.store(sums.load().to(fx.BFloat16))
    fx.copy(narrow, writer.retile(rounded), writer.partition_D(result))


@flydsl.jit
def gemm(
    a: fx.Tensor,
    b: fx.Tensor,
    c: fx.Tensor,
    steps: fx.Int32,
    size: fx.Constexpr[int],
    tile: fx.Constexpr[int],
) -> None:
    square = [as_rows(matrix, size, size) for matrix in (a, b, c)]
    gemm_kernel(*square, steps, tile).launch(
        grid=(size // tile, size // tile, 1),
        block=(gemm_waves(tile) * WAVE, 1, 1),
        smem=4 * tile * 64 * 2,
    )
