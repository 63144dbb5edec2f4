"""The forms of WMMA and of tensor copies that no outside kernel here uses.

The lane maps and descriptor fields restate AMD's, so these are no outside evidence until someone
runs them on a real GPU.
"""

import ml_dtypes
import numpy as np
import pytest
from assembly import Snippets
from hip import HipError, arguments
from reference import BF16, E8M0, FP4, FP8, assert_same, pack_bits, product, small_integers

GFX1201, GFX1250 = pytest.mark.targets("gfx1201"), pytest.mark.targets("gfx1250")
FP6, BF6 = ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn


def in_lanes(matrix, run, groups=2, bits=None):
    """Groups of 16 lanes take turns at runs of a row's elements."""
    lanes = matrix.reshape(16, -1, groups, run).transpose(2, 0, 1, 3).reshape(16 * groups, -1)
    return pack_bits(lanes, bits) if bits else lanes


def result_in_lanes(matrix, wave_size=32):
    if wave_size == 32:
        return in_lanes(matrix.T, 8)
    return in_lanes(matrix.T.reshape(16, 4, 4)[:, [0, 2, 1, 3]], 4, 4)


def check(gpu, toolchain, text, inputs, expected, wave_size=32):
    """The result is in v0, and A, B and what else there is in v16, v32 and v48."""
    registers = Snippets(gpu, toolchain, [text], 64, wave_size).run(text, inputs)
    expected = result_in_lanes(expected, wave_size)
    assert_same(registers.view(expected.dtype)[:, : expected.shape[1]], expected)


@GFX1201
@pytest.mark.parametrize("wave_size", [32, 64])
def test_f16_results_and_negation(gpu, toolchain, rng, wave_size):
    a, b, c = small_integers(rng, (3, 16, 16), np.float16)
    last, groups = 128 // wave_size - 1, wave_size // 16
    text = f"v_wmma_f16_16x16x16_f16 v[0:{last}], v[16:{16 + last}], v[32:{32 + last}], v[0:{last}]"
    inputs = {16: in_lanes(a, 4, groups), 32: in_lanes(b, 4, groups)}
    inputs[0] = result_in_lanes(c, wave_size)
    expected = (-product(a, b) - abs(c)).astype(np.float16)
    check(gpu, toolchain, text + " neg_lo:[1,0,1] neg_hi:[1,0,1]", inputs, expected, wave_size)


@GFX1201
@pytest.mark.parametrize("wave_size", [32, 64])
def test_int4_signs_and_saturation(gpu, toolchain, rng, wave_size):
    a, b = rng.integers(-8, 8, (16, 16), np.int8), rng.integers(0, 16, (16, 16), np.int8)
    c = np.full((16, 16), 2**31 - 20, np.int32)
    last = 256 // wave_size - 1
    text = f"v_wmma_i32_16x16x16_iu4 v[0:{last}], v16, v32, v[0:{last}] neg_lo:[1,0,0] clamp"
    unused = np.full((wave_size - 32, 4), 0x77, np.uint8)
    inputs = {at: np.r_[in_lanes(matrix, 8, bits=4), unused] for at, matrix in ((16, a), (32, b))}
    inputs[0] = result_in_lanes(c, wave_size)
    expected = np.minimum(product(a, b) + c, 2**31 - 1).astype(np.int32)
    check(gpu, toolchain, text, inputs, expected, wave_size)


@GFX1250
def test_bf16_result_of_f32_sums(gpu, toolchain, rng):
    a, b = small_integers(rng, (2, 16, 32), BF16, 16)
    text = "v_wmma_bf16f32_16x16x32_bf16 v[0:3], v[16:23], v[32:39], 1.0"
    inputs = {16: in_lanes(a, 8), 32: in_lanes(b, 8)}
    check(gpu, toolchain, text, inputs, (product(a, b) + 1).astype(BF16))


@GFX1250
def test_int8(gpu, toolchain, rng):
    a, b = rng.integers(0, 256, (16, 64), np.uint8), rng.integers(-128, 128, (16, 64), np.int8)
    text = "v_wmma_i32_16x16x64_iu8 v[0:7], v[16:23], v[32:39], 1 neg_lo:[0,1,0]"
    inputs = {16: in_lanes(a, 16), 32: in_lanes(b, 16)}
    check(gpu, toolchain, text, inputs, (product(a, b) + 1).astype(np.int32))


@GFX1250
@pytest.mark.parametrize(("name", "dtype"), [("FP6", FP6), ("BF6", BF6), ("FP4", FP4)])
@pytest.mark.parametrize("offset", [0, 120], ids=["moderate", "extreme"])
def test_scales_for_blocks_of_16(gpu, toolchain, rng, name, dtype, offset):
    """The extreme scales cancel, but scaling either operand alone would leave the range of f32."""
    a, b = small_integers(rng, (16, 128), dtype), small_integers(rng, (16, 128), FP8, 16) * FP8(16)
    a_scales = rng.integers(126, 129, (32, 8), np.uint8) - offset
    b_scales = rng.integers(126, 129, (32, 8), np.uint8) + offset
    bits = ml_dtypes.finfo(dtype).bits
    text = (
        f"v_wmma_scale16_f32_16x16x128_f8f6f4 v[0:7], v[16:{15 + 2 * bits}], v[32:47], 0, v[48:49],"
        f" v[50:51] matrix_a_fmt:MATRIX_FMT_{name} matrix_a_scale:MATRIX_SCALE_ROW1"
    )
    inputs = {16: in_lanes(a, 32, bits=bits), 32: in_lanes(b, 16), 48: a_scales, 50: b_scales}
    a_factors, b_factors = (s.view(E8M0).astype(float).repeat(16, 1) for s in (a_scales, b_scales))
    expected = product(a.astype(float) * a_factors[16:], b.astype(float) * b_factors[:16])
    check(gpu, toolchain, text, inputs, expected.astype(np.float32))


@pytest.mark.parametrize(
    ("text", "dtype", "k", "run", "index_run"),
    [
        pytest.param("32_f16 v[0:7], v[16:19], v[32:39], v48", np.float16, 32, 4, 4, marks=GFX1201),
        pytest.param("32_fp8_fp8 v[0:7], v[16:17], v[32:35], v48", FP8, 32, 8, 8, marks=GFX1201),
        pytest.param(
            "128_fp8_fp8 v[0:7], v[16:23], v[32:47], v[48:49]", FP8, 128, 16, 32, marks=GFX1250
        ),
    ],
)
def test_sparse(gpu, toolchain, rng, text, dtype, k, run, index_run):
    kept, b = small_integers(rng, (16, k // 2), dtype), small_integers(rng, (16, k), dtype)
    c = small_integers(rng, (16, 16), np.float32)
    places = np.sort(rng.random((16, k // 4, 4)).argsort()[..., :2]).astype(np.uint8)
    a = np.zeros((16, k // 4, 4))
    np.put_along_axis(a, places, kept.reshape(places.shape).astype(float), axis=2)
    inputs = {0: result_in_lanes(c), 16: in_lanes(kept, run), 32: in_lanes(b, 2 * run)}
    inputs[48] = in_lanes(places, index_run, bits=2)
    expected = (product(a.reshape(16, k), b) + c).astype(np.float32)
    check(gpu, toolchain, "v_swmmac_f32_16x16x" + text, inputs, expected)


TENSOR_LOAD = """
#include "case.h"
typedef VECTOR(i32, 4) Group;
KERNEL load(const GLOBAL Group *groups, GLOBAL u32 *out) {
  SHARED u32 tile[256];
  for (int i = LANE; i < 256; i += 32)
    tile[i] = 7777;
  __asm__ volatile("s_wait_dscnt 0\\n tensor_load_to_lds %0, %1, %2, %3\\n s_wait_tensorcnt 0"
                   :: "s"(groups[0]), "s"(__builtin_shufflevector(groups[1], groups[2], 0, 1, 2, 3,
                      4, 5, 6, 7)), "s"(groups[3]), "s"(groups[4]), "s"(tile) : "memory");
  for (int i = LANE; i < 256; i += 32)
    out[i] = tile[i];
}
"""
UNTOUCHED = 7777
ROWS, COLUMNS, TILE_COLUMNS = 20, 12, 8


@pytest.fixture(scope="module")
def tensor_load(gpu, toolchain):
    """Loads from a 20 x 12 matrix of dwords. Each group's fields are given by their lowest bit."""
    module = gpu.load(toolchain.for_gpu(TENSOR_LOAD))

    def load(matrix, g0, g1, g2=None, g3=None):
        g0 = {0: 1, 64: gpu.upload(matrix).pointer.value, 126: 2} | g0
        g1 = {16: 2, 48: COLUMNS, 80: ROWS, 112: TILE_COLUMNS, 160: COLUMNS} | g1
        descriptor = b"".join(
            sum(value << bit for bit, value in (fields or {}).items()).to_bytes(size, "little")
            for fields, size in ((g0, 16), (g1, 32), (g2, 16), (g3, 16))
        )
        out = gpu.poisoned((256 // TILE_COLUMNS, TILE_COLUMNS), np.uint32)
        module.run("load", 1, 32, arguments(gpu.upload(np.frombuffer(descriptor, "u4")), out))
        return out.read()

    return load


@pytest.fixture
def matrix(rng):
    return rng.integers(1, 1000, (ROWS, COLUMNS), np.uint32)


@GFX1250
@pytest.mark.parametrize(("bits", "count"), [(16, 13), (32, 7)])
def test_gather(tensor_load, matrix, rng, bits, count):
    rows = np.sort(np.r_[rng.choice(ROWS, count - 1, replace=False), ROWS + 1])
    per_group = 128 // bits
    groups = (
        {bits * i: int(row) for i, row in enumerate(part)} for part in np.split(rows, [per_group])
    )
    tile = tensor_load(matrix, {30: int(bits == 32), 31: 1}, {128: count}, *groups)
    assert_same(tile[:count], np.pad(matrix, (0, 2))[rows, :TILE_COLUMNS])
    assert (tile[count:] == UNTOUCHED).all()


@GFX1250
def test_iteration(tensor_load, matrix):
    """Two rows out of every seven, to every three rows of LDS; the last pair is outside."""
    steps = {32: 3 * TILE_COLUMNS, 64: 7 * COLUMNS, 112: 4 - 1}
    expected = np.full((32, TILE_COLUMNS), UNTOUCHED)
    for i in range(4):
        expected[3 * i :][:2] = np.pad(matrix, (0, 3))[7 * i :][:2, :TILE_COLUMNS]
    assert_same(tensor_load(matrix, {}, {19: 1, 128: 2}, steps), expected)


@GFX1250
@pytest.mark.parametrize("g0", [{0: 0}, {126: 0}], ids=["count", "type"])
def test_inactive_descriptor_copies_nothing(tensor_load, matrix, g0):
    assert (tensor_load(matrix, g0, {128: 4}) == UNTOUCHED).all()


@GFX1250
@pytest.mark.emulated
@pytest.mark.parametrize(
    ("g0", "g1", "message"),
    [
        ({0: 3}, {}, "count is 3"),
        ({30: 1, 31: 1}, {128: 9}, "holds 8 32-bit row indices, but this one asks for 9"),
        ({}, {112: 65535, 128: 65535, 144: 65535}, "but LDS holds 327680 bytes"),
        ({32: 4096}, {128: 4}, "out-of-bounds"),
        ({}, {80: 1 << 20, 128: 2, 160: 1 << 30}, "out-of-bounds"),
    ],
)
def test_bad_descriptors_are_named(tensor_load, matrix, g0, g1, message):
    with pytest.raises(HipError, match=message):
        tensor_load(matrix, g0, g1)
