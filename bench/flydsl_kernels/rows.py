"""Kernels in which a workgroup takes one row."""

# mypy: disable-error-code="untyped-decorator"

import operator
from collections.abc import Callable
from typing import Any

import flydsl.compiler as flydsl
import flydsl.expr as fx

from .tiles import LOG2_E, WAVE, exp2, hardware, read, shared_array, view, write

WAVES = 4
THREADS = WAVES * WAVE
ADD_TILE = 1024
COLUMNS = 4096


def own_runs(matrix: Any, row: Any, columns: int) -> Any:
    """This thread's 16-byte runs of a row, as (element, run)."""
    run = 128 // matrix.dtype.width
    first = matrix + (row * columns + fx.thread_idx.x * run)
    return view(first, (run, columns // (THREADS * run)), (1, THREADS * run))


def read_row(matrix: Any, row: Any, columns: int) -> Any:
    return read(own_runs(matrix, row, columns)).load().to(fx.Float32)


def across_workgroup(allocator: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (1, 2, 4, 8, 16, 32):
        value = combine(value, fx.gpu.shuffle_xor(value, distance, WAVE))
    partial = view(shared_array(allocator, fx.Float32, WAVES), WAVES, 1)
    partial[fx.thread_idx.x // WAVE] = value
    fx.gpu.barrier()
    value = partial[0]
    for wave in range(1, WAVES):
        value = combine(value, partial[wave])
    return value


@flydsl.kernel
def add_kernel(a: fx.Pointer, b: fx.Pointer, c: fx.Pointer) -> None:
    row = fx.block_idx.x
    write(own_runs(c, row, ADD_TILE), read_row(a, row, ADD_TILE) + read_row(b, row, ADD_TILE))


@flydsl.kernel
def softmax_kernel(x: fx.Pointer, y: fx.Pointer) -> None:
    row, allocator = fx.block_idx.x, fx.SharedAllocator()
    values = read_row(x, row, COLUMNS)
    peak = across_workgroup(allocator, values.reduce("max"), lambda a, b: a.maximumf(b))
    powers = exp2((values - peak) * LOG2_E)
    total = across_workgroup(allocator, powers.reduce("add"), operator.add)
    write(own_runs(y, row, COLUMNS), powers * (1.0 / total))


@flydsl.kernel
def rmsnorm_kernel(x: fx.Pointer, weight: fx.Pointer, y: fx.Pointer, eps: fx.Float32) -> None:
    row = fx.block_idx.x
    values, gain = read_row(x, row, COLUMNS), read_row(weight, 0, COLUMNS)
    squares = across_workgroup(fx.SharedAllocator(), (values * values).reduce("add"), operator.add)
    scale = hardware(fx.rocdl.rsq, squares / COLUMNS + eps)
    write(own_runs(y, row, COLUMNS), values * scale * gain)


@flydsl.jit
def add(a: fx.Pointer, b: fx.Pointer, c: fx.Pointer, n: fx.Int32) -> None:
    add_kernel(a, b, c).launch(grid=(n // ADD_TILE, 1, 1), block=(THREADS, 1, 1))


@flydsl.jit
def softmax(x: fx.Pointer, y: fx.Pointer, rows: fx.Int32) -> None:
    softmax_kernel(x, y).launch(grid=(rows, 1, 1), block=(THREADS, 1, 1))


@flydsl.jit
def rmsnorm(
    x: fx.Pointer, weight: fx.Pointer, y: fx.Pointer, eps: fx.Float32, rows: fx.Int32
) -> None:
    rmsnorm_kernel(x, weight, y, eps).launch(grid=(rows, 1, 1), block=(THREADS, 1, 1))
