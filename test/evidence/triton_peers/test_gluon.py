"""WMMA and tensor copies give NumPy's results when Triton's Gluon lays out their operands."""

# Without Triton the tests are skipped, before its modules are imported.
# ruff: noqa: E402

from itertools import product as pairs

import ml_dtypes
import numpy as np
import pytest
from hip import arguments
from reference import BF16, FP4, FP8, assert_same, product, random_scaled, small_integers

triton = pytest.importorskip("triton")
import triton.experimental.gluon.language as gl
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd import gfx1250, rdna4

pytestmark = pytest.mark.targets("gfx1201", "gfx1250")
GFX1250 = pytest.mark.targets("gfx1250")

BF8 = ml_dtypes.float8_e5m2
POINTERS = {
    np.float32: "*fp32",
    np.float16: "*fp16",
    BF16: "*bf16",
    FP8: "*fp8e4nv",
    BF8: "*fp8e5",
    np.int8: "*i8",
    np.uint8: "*u8",
    np.int16: "*i16",
    np.int32: "*i32",
}


def run(gpu, kernel, buffers, warps=1, **constants):
    types = [POINTERS[buffer.dtype.type] for buffer in buffers]
    values = {}
    for index, value in enumerate(constants.values(), len(buffers)):
        if isinstance(value, tuple):
            types.append(("constexpr",) * len(value))
            values |= {(index, i): element for i, element in enumerate(value)}
        else:
            types.append("constexpr")
            values[index,] = value
    source = GluonASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), values)
    compiled = triton.compile(source, GPUTarget("hip", gpu.arch, 32), {"num_warps": warps})
    about, kernargs = compiled.metadata, arguments(*buffers) + bytes(16)
    gpu.load(compiled.asm["hsaco"]).run(about.name, 1, 32 * warps, kernargs, about.shared)


@gluon.jit
def at(base, ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    """Pointers to a row-major matrix."""
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    columns = gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))
    return base + rows[:, None] * COLUMNS + columns[None, :]


@gluon.jit
def multiply(a, b, c, VERSION: gl.constexpr, K: gl.constexpr):
    result: gl.constexpr = gl.amd.AMDWMMALayout(VERSION, False, [1, 1], [16, 16, K])
    width: gl.constexpr = 2 if K == 4 else 8
    left = gl.load(at(a, 32, K, gl.DotOperandLayout(0, result, width)))
    right = gl.load(at(b, K, 16, gl.DotOperandLayout(1, result, width)))
    total = gl.load(at(c, 32, 16, result))
    total = gfx1250.wmma(left, right, total) if VERSION == 3 else rdna4.wmma(left, right, total)
    gl.store(at(c, 32, 16, result), total)


def dense_cases():
    for arch, k16, k8 in (("gfx1201", 16, [16]), ("gfx1250", 32, [64, 128])):
        cases = [(dtype, dtype, k16) for dtype in (np.float16, BF16)]
        cases += pairs((FP8, BF8), (FP8, BF8), k8)
        cases.append((np.int8, np.int8, 16) if arch == "gfx1201" else (np.float32, np.float32, 4))
        yield from (pytest.param(*case, marks=pytest.mark.targets(arch)) for case in cases)


@pytest.mark.parametrize(("a_type", "b_type", "k"), list(dense_cases()))
def test_wmma(gpu, rng, a_type, b_type, k):
    a, b = small_integers(rng, (32, k), a_type, 8), small_integers(rng, (16, k), b_type, 8)
    c = small_integers(rng, (32, 16), np.int32 if a_type == np.int8 else np.float32, 100)
    buffers = [*map(gpu.upload, (a, b.T, c))]
    run(gpu, multiply, buffers, VERSION=3 if gpu.arch == "gfx1250" else 2, K=k)
    assert_same(buffers[2].read(), product(a, b) + c)


@gluon.jit
def multiply_scaled(a, a_scale, b, b_scale, c, A: gl.constexpr, B: gl.constexpr):
    result: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [1, 1], [16, 16, 128])
    packed: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [1, 1], [16, 16, 64])
    left: gl.constexpr = gl.DotOperandLayout(0, packed if A == "e2m1" else result, 16)
    right: gl.constexpr = gl.DotOperandLayout(1, packed if B == "e2m1" else result, 16)
    total = gfx1250.wmma_scaled(
        gl.load(at(a, 32, 64 if A == "e2m1" else 128, left)),
        gl.load(at(a_scale, 32, 4, gfx1250.get_wmma_scale_layout(left, [32, 4]))),
        A,
        gl.load(at(b, 64 if B == "e2m1" else 128, 32, right)),
        gl.load(at(b_scale, 32, 4, gfx1250.get_wmma_scale_layout(right, [32, 4]))),
        B,
        gl.zeros((32, 32), gl.float32, result),
    )
    gl.store(at(c, 32, 32, result), total)


SCALED_FORMATS = {"e4m3": FP8, "e5m2": BF8, "e2m1": FP4}


@GFX1250
@pytest.mark.parametrize("b_format", SCALED_FORMATS)
@pytest.mark.parametrize("a_format", SCALED_FORMATS)
def test_scaled_wmma(gpu, rng, a_format, b_format):
    a, a_scales, a_values = random_scaled(rng, 32, 128, SCALED_FORMATS[a_format])
    b, b_scales, b_values = random_scaled(rng, 32, 128, SCALED_FORMATS[b_format])
    c = gpu.poisoned((32, 32), np.float32)
    inputs = map(gpu.upload, (a, a_scales, b.T, b_scales))
    run(gpu, multiply_scaled, [*inputs, c], A=a_format, B=b_format)
    assert_same(c.read(), product(a_values, b_values))


@gluon.jit
def load_padded_tile(source, out, ROW: gl.constexpr, COLUMN: gl.constexpr, BARRIER: gl.constexpr):
    padded: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[64, 8]], [16, 64], [1, 0])
    plain: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [2, 1], [1, 0])
    tensor = gfx1250.tdm.make_tensor_descriptor(source, [40, 100], [100, 1], [16, 64], padded)
    tile = gl.allocate_shared_memory(tensor.dtype, [16, 64], padded)
    if BARRIER:
        barrier = gl.allocate_shared_memory(gl.int64, [1], gfx1250.mbarrier.MBarrierLayout())
        gfx1250.mbarrier.init(barrier, count=2)
        gfx1250.tdm.async_load(tensor, [ROW, COLUMN], tile, mbarrier=barrier)
        gfx1250.mbarrier.wait(barrier, phase=0)
    else:
        gfx1250.tdm.async_load(tensor, [ROW, COLUMN], tile)
        gfx1250.tdm.async_wait(0)
        gl.thread_barrier()
    gl.store(at(out, 16, 64, plain), tile.load(plain))


@GFX1250
@pytest.mark.parametrize(
    ("dtype", "row", "column", "barrier"),
    [(np.int8, 3, 8, False), (np.int16, 30, 64, False), (np.int32, 29, 0, True)],
)
def test_tensor_load_pads_and_fills_with_zeros(gpu, rng, dtype, row, column, barrier):
    source = rng.integers(1, 128, (40, 100), dtype)
    out = gpu.poisoned((16, 64), dtype)
    buffers = [gpu.upload(source), out]
    run(gpu, load_padded_tile, buffers, 2, ROW=row, COLUMN=column, BARRIER=barrier)
    assert_same(out.read(), np.pad(source, 64)[64 + row :, 64 + column :][:16, :64])


@gluon.jit
def copy_tile(source, out, SHAPE, STRIDES, AT, TILE, ORDER):
    layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, ORDER)
    origin = gfx1250.tdm.make_tensor_descriptor(source, SHAPE, STRIDES, TILE, layout)
    target = gfx1250.tdm.make_tensor_descriptor(out, SHAPE, STRIDES, TILE, layout)
    tile = gl.allocate_shared_memory(origin.dtype, TILE, layout)
    gfx1250.tdm.async_load(origin, AT, tile)
    gfx1250.tdm.async_wait(0)
    gfx1250.tdm.async_store(target, AT, tile)
    gfx1250.tdm.async_wait(0)


@GFX1250
@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_tensor_copies_stop_at_the_edges(gpu, rng, rank):
    shape, start, tile = (3, 5, 4, 7, 21)[-rank:], (2, 1, 1, 5, 9)[-rank:], (2, 2, 4, 4, 16)[-rank:]
    source = rng.integers(0, 1000, shape, np.int16)
    out = gpu.poisoned(shape, np.int16)
    strides = tuple(stride // source.itemsize for stride in source.strides)
    lists = {"SHAPE": shape, "STRIDES": strides, "AT": start, "TILE": tile}
    run(gpu, copy_tile, [gpu.upload(source), out], **lists, ORDER=tuple(reversed(range(rank))))

    expected = np.full(shape, -1)
    copied = tuple(slice(first, first + size) for first, size in zip(start, tile, strict=True))
    expected[copied] = source[copied]
    assert_same(out.read(), expected)
