"""Lane exchange, modifiers and modes that compiled code seldom uses.

The expectations restate AMD's manuals in NumPy, so they are no outside evidence until someone runs
them on a real GPU. Each case leaves its result in v0, from v0 to v3, which are d, a, b and c.
"""

import ml_dtypes
import numpy as np
import pytest
from assembly import Snippets
from hip import HipError
from reference import BF16, E8M0, FP8, assert_same

GFX9 = ("gfx942", "gfx950")
GFX12 = ("gfx1201", "gfx1250")
ALL = GFX9 + GFX12


class Inputs:
    def __init__(self, rng, lanes, floats):
        words = rng.integers(0, 1 << 32, (lanes, 4), np.uint32)
        if floats:
            words = rng.standard_normal(words.nbytes // np.dtype(floats).itemsize).astype(floats)
        self.words = words.view(np.uint32).reshape(lanes, 4)
        self.d, self.a, self.b, self.c = self.words.T.copy()
        self.lane = np.arange(lanes)
        self.column = self.lane % 16


def f32(bits):
    return bits.view(np.float32)


def halves(bits, dtype):
    """The low and the high halves, as f64."""
    return bits.view(dtype).reshape(-1, 2).T.astype(float)


def pair(low, high, dtype):
    return np.stack([low, high], 1).astype(dtype).view(np.uint32)[:, 0]


def parts(bits, dtype):
    return bits.view(dtype).reshape(len(bits), -1).astype(np.int64)


def shifted(x, source, valid, otherwise):
    return np.where(valid, x.a[source % len(x.lane)], otherwise)


def directed(exact, toward):
    """The f32 on the side of `toward`."""
    nearest = exact.astype(np.float32)
    wrong_side = np.sign(exact - nearest) == np.sign(toward)
    return np.where(wrong_side, np.nextafter(nearest, np.float32(toward)), nearest)


def with_mode(first, count, value, text):
    return f"s_setreg_imm32_b32 hwreg(1, {first}, {count}), {value}; {text}"


MOVE = "v_mov_b32_dpp v0, v1 "
ODD_LANES_OFF = "s_mov_b32 exec_lo, 0x55555555; s_mov_b32 exec_hi, 0x55555555; "
LANES = {
    MOVE + "quad_perm:[2,0,3,3]": (ALL, lambda x: x.a.reshape(-1, 4)[:, [2, 0, 3, 3]].ravel()),
    MOVE + "row_shl:3": (ALL, lambda x: shifted(x, x.lane + 3, x.column < 13, x.d)),
    MOVE + "row_shr:5 bound_ctrl:1": (ALL, lambda x: shifted(x, x.lane - 5, x.column >= 5, 0)),
    MOVE + "row_ror:6": (ALL, lambda x: np.roll(x.a.reshape(-1, 16), 6, 1).ravel()),
    MOVE + "row_mirror": (ALL, lambda x: x.a.reshape(-1, 16)[:, ::-1].ravel()),
    MOVE + "row_half_mirror": (ALL, lambda x: x.a.reshape(-1, 8)[:, ::-1].ravel()),
    MOVE + "quad_perm:[0,1,2,3] row_mask:0x2 bank_mask:0x9": (
        ALL,
        lambda x: np.where(np.isin(x.lane, [16, 17, 18, 19, 28, 29, 30, 31]), x.a, x.d),
    ),
    MOVE + "wave_shl:1": (GFX9, lambda x: np.r_[x.a[1:], x.d[-1]]),
    MOVE + "wave_shr:1": (GFX9, lambda x: np.r_[x.d[0], x.a[:-1]]),
    MOVE + "wave_rol:1": (GFX9, lambda x: np.roll(x.a, -1)),
    MOVE + "wave_ror:1": (GFX9, lambda x: np.roll(x.a, 1)),
    MOVE + "row_newbcast:9": (GFX9, lambda x: x.a[9::16].repeat(16)),
    MOVE + "row_share:9": (GFX12, lambda x: x.a[9::16].repeat(16)),
    MOVE + "row_xmask:5": (GFX12, lambda x: x.a[x.lane ^ 5]),
    MOVE + "dpp8:[7,7,0,1,5,2,3,4]": (
        GFX12,
        lambda x: x.a.reshape(-1, 8)[:, [7, 7, 0, 1, 5, 2, 3, 4]].ravel(),
    ),
    ODD_LANES_OFF + MOVE + "quad_perm:[1,0,3,2]": (ALL, lambda x: x.d),
    ODD_LANES_OFF + MOVE + "row_xmask:1 fi:1": (
        GFX12,
        lambda x: np.where(x.lane % 2, x.d, x.a[x.lane ^ 1]),
    ),
    "v_subrev_u32_dpp v0, v1, v2 row_mirror": (GFX9, lambda x: x.b[x.lane ^ 15] - x.a),
    "v_lshlrev_b32_dpp v0, v1, v2 row_mirror": (GFX12, lambda x: x.b << x.a[x.lane ^ 15] % 32),
    "s_mov_b32 s20, 0x89abcdef; s_mov_b32 s21, 0x01234567; v_permlanex16_b32 v0, v1, s20, s21": (
        GFX12,
        lambda x: x.a[::-1],
    ),
    "v_permlane16_var_b32 v0, v1, v2": (GFX12, lambda x: x.a[x.lane - x.column + x.b % 16]),
    "v_permlane16_swap_b32 v0, v1": (
        ("gfx950", "gfx1250"),
        lambda x: shifted(x, x.lane - 16, x.lane // 16 % 2, x.d),
    ),
    "v_permlane32_swap_b32 v1, v0": (("gfx950",), lambda x: np.r_[x.a[32:], x.d[32:]]),
    "v_permlane_up_b32 v0, v1, 3, 8": (
        ("gfx1250",),
        lambda x: shifted(x, x.lane - 3, x.lane % 8 >= 3, x.a),
    ),
    "v_permlane_down_b32 v0, v1, 3, 8": (
        ("gfx1250",),
        lambda x: shifted(x, x.lane + 3, x.lane % 8 < 5, x.a),
    ),
    "v_permlane_xor_b32 v0, v1, 21, 32": (("gfx1250",), lambda x: x.a[x.lane ^ 21]),
    "v_permlane_bcast_b32 v0, v1, 2, 4": (("gfx1250",), lambda x: x.a[2::4].repeat(4)),
    "v_swap_b32 v1, v0": (ALL, lambda x: x.a),
    "s_mov_b32 m0, 2; v_movrels_b32 v0, v1": (("gfx1201",), lambda x: x.c),
}

SDWA = (
    "v_add_u32_sdwa v0, sext(v1), v2 dst_sel:BYTE_1 dst_unused:{} src0_sel:BYTE_2 src1_sel:WORD_1"
)


def sdwa_sum(x):
    return (parts(x.a, np.int8)[:, 2] + (x.b >> 16)).astype(np.int8).astype(np.int32) << 8


INTEGERS = {
    SDWA.format("UNUSED_PAD"): (GFX9, lambda x: sdwa_sum(x) & 0xFF00),
    SDWA.format("UNUSED_SEXT"): (GFX9, sdwa_sum),
    SDWA.format("UNUSED_PRESERVE"): (GFX9, lambda x: sdwa_sum(x) & 0xFF00 | x.d & 0xFFFF00FF),
    "v_add_u16 v0, v1, v2": (GFX9, lambda x: (x.a + x.b) & 0xFFFF),
    "v_mad_u16 v0, v1, v2, v3 op_sel:[1,0,0,1]": (
        ALL,
        lambda x: ((x.a >> 16) * x.b + x.c) << 16 | x.d & 0xFFFF,
    ),
    "v_pk_mad_i16 v0, v1, v2, v3 clamp": (
        ALL,
        lambda x: pair(
            *np.clip(halves(x.a, "i2") * halves(x.b, "i2") + halves(x.c, "i2"), -32768, 32767), "i2"
        ),
    ),
    "v_dot4_i32_iu8 v0, v1, v2, v3 neg_lo:[1,0,0]": (
        GFX12,
        lambda x: (parts(x.a, "i1") * parts(x.b, "u1")).sum(1) + x.c,
    ),
    "v_dot2_i32_i16 v0, v1, v2, v3 clamp": (
        GFX9,
        lambda x: np.clip(
            (parts(x.a, "i2") * parts(x.b, "i2")).sum(1) + x.c.view("i4"), -(2**31), 2**31 - 1
        ),
    ),
    "v_sad_u8 v0, v1, v2, v3": (
        ALL,
        lambda x: abs(parts(x.a, "u1") - parts(x.b, "u1")).sum(1) + x.c,
    ),
    "v_cmpx_lt_u32 v1, v2; v_mov_b32 v0, v3": (ALL, lambda x: np.where(x.a < x.b, x.c, x.d)),
}

TINY = "v_and_b32 v1, 0x807fffff, v1; "
SINGLES = {
    "v_add_f32 v0, -|v1|, v2 clamp": (ALL, lambda x: np.clip(f32(x.b) - abs(f32(x.a)), 0, 1)),
    with_mode(4, 6, 0, "v_mul_f32 v0, v1, v2 mul:4"): (ALL, lambda x: f32(x.a) * f32(x.b) * 4),
    with_mode(4, 6, 0, "v_add_f32 v0, v1, v2 div:2"): (ALL, lambda x: (f32(x.a) + f32(x.b)) / 2),
    with_mode(0, 2, 1, "v_mul_f32 v0, v1, v2"): (
        ALL,
        lambda x: directed(f32(x.a).astype(float) * f32(x.b), np.inf),
    ),
    with_mode(0, 2, 2, "v_add_f32 v0, v1, v2"): (
        ALL,
        lambda x: directed(f32(x.a).astype(float) + f32(x.b), -np.inf),
    ),
    TINY + "v_mul_f32 v0, 4.0, v1": (ALL, lambda x: f32(x.a & 0x807FFFFF) * 4),
    with_mode(4, 2, 2, TINY + "v_mul_f32 v0, 4.0, v1"): (ALL, lambda x: x.a & 0x80000000),
    with_mode(4, 2, 1, TINY + "v_mul_f32 v0, 0.5, v1"): (ALL, lambda x: x.a & 0x80000000),
    TINY + "v_rcp_f32 v0, v1": (ALL, lambda x: np.copysign(np.float32("inf"), f32(x.a))),
    with_mode(2, 2, 3, "v_cvt_f16_f32 v0, v1; v_cvt_f32_f16 v0, v0"): (
        ALL,
        lambda x: x.a & 0xFFFFE000,
    ),
    "v_subrev_f32_dpp v0, v1, v2 row_mirror": (ALL, lambda x: f32(x.b) - f32(x.a)[x.lane ^ 15]),
}


def packed_fma(x, dtype):
    (a_low, a_high), (b_low, b_high), (c_low, _) = (halves(v, dtype) for v in (x.a, x.b, x.c))
    return pair(-a_high * b_low + c_low, a_low * b_high - c_low, dtype)


PACKED = " v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[1,0,0] neg_hi:[0,0,1]"
HALVES = {
    "v_pk_fma_f16" + PACKED: (ALL, lambda x: packed_fma(x, np.float16)),
    "v_pk_fmac_f16 v0, v1, v2": (
        ALL,
        lambda x: pair(*(halves(x.a, "f2") * halves(x.b, "f2") + halves(x.d, "f2")), "f2"),
    ),
    "v_fma_mixhi_f16 v0, v1, -v2, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]": (
        ALL,
        lambda x: pair(halves(x.d, "f2")[0], 1 - halves(x.a, "f2")[1] * halves(x.b, "f2")[0], "f2"),
    ),
}
BFLOATS = {"v_pk_fma_bf16" + PACKED: (("gfx1250",), lambda x: packed_fma(x, BF16))}


@pytest.mark.parametrize(
    ("cases", "floats"),
    [
        pytest.param(LANES, None, id="lanes"),
        pytest.param(INTEGERS, None, id="integers"),
        pytest.param(SINGLES, np.float32, id="f32"),
        pytest.param(HALVES, np.float16, id="f16"),
        pytest.param(BFLOATS, BF16, id="bf16", marks=pytest.mark.targets("gfx1250")),
    ],
)
def test_exact_results(gpu, toolchain, rng, cases, floats):
    cases = {text: expect for text, (targets, expect) in cases.items() if gpu.arch in targets}
    snippets = Snippets(gpu, toolchain, cases)
    for text, expect in cases.items():
        inputs = Inputs(rng, gpu.wave_size, floats)
        expected = expect(inputs)
        expected = expected.view("u4") if expected.dtype == np.float32 else expected.astype("u4")
        np.testing.assert_array_equal(snippets.run(text, {0: inputs.words})[:, 0], expected, text)


def test_overflow_mode_saturates_fp8(gpu, toolchain):
    text = with_mode(23, 1, 1, "v_cvt_pk_fp8_f32 v0, v1, -v1")
    dtype = ml_dtypes.float8_e4m3fnuz if gpu.arch == "gfx942" else FP8
    x = np.resize(np.float32([1e9, 500, 1.5, np.nan]), gpu.wave_size)
    codes = Snippets(gpu, toolchain, [text]).run(text, {1: x}).view(dtype)[:, :2]
    bounded = np.minimum(x, float(ml_dtypes.finfo(dtype).max))
    assert_same(codes, np.stack([bounded, -bounded], 1))


@pytest.mark.targets("gfx1250")
@pytest.mark.parametrize(
    ("name", "source", "select", "upper_byte"),
    [("fp4", "v1", 0, 1), ("fp8", "v[2:3]", 0, 0), ("fp8", "v[2:3]", 8, 1)],
)
def test_both_halves_take_scales_from_the_lower(
    gpu, toolchain, rng, name, source, select, upper_byte
):
    text = f"v_cvt_scale_pk8_f32_{name} v[8:15], {source}, v4 scale_sel:{select}"
    scales = rng.integers(120, 135, (32, 4), np.uint8)
    ones = {1: np.full(32, 0x22222222, np.uint32), 2: np.ones((32, 8), FP8)}
    values = f32(Snippets(gpu, toolchain, [text], 16).run(text, ones | {4: scales}))[:, 8:]
    used = np.r_[scales[:16, 0], scales[:16, upper_byte]].view(E8M0)
    assert_same(values, used[:, None].repeat(8, 1))


APPROXIMATIONS = {
    "v_exp_f32 v0, v1": np.exp2,
    "v_log_f32 v0, |v1|": lambda x: np.log2(abs(x)),
    "v_rcp_f32 v0, v1": np.reciprocal,
    "v_rsq_f32 v0, |v1|": lambda x: abs(x) ** -0.5,
    "v_sin_f32 v0, v1": lambda x: np.sin(2 * np.pi * x),
    "v_cos_f32 v0, v1": lambda x: np.cos(2 * np.pi * x),
}


def test_approximations(gpu, toolchain, rng):
    snippets = Snippets(gpu, toolchain, APPROXIMATIONS)
    x = rng.uniform(-100, 100, gpu.wave_size).astype(np.float32)
    for text, function in APPROXIMATIONS.items():
        actual = f32(snippets.run(text, {1: x})[:, 0])
        floor = 2e-7 if text.startswith(("v_sin", "v_cos")) else 0
        np.testing.assert_allclose(actual, function(x.astype(float)), 2**-23, floor, err_msg=text)
    edges = np.resize(np.float32([np.inf, -np.inf, np.nan, 0, 128, -127, 127, -126]), len(x))
    powers = np.resize(np.float32([np.inf, 0, np.nan, 1, np.inf, 0, 2.0**127, 2.0**-126]), len(x))
    np.testing.assert_array_equal(f32(snippets.run("v_exp_f32 v0, v1", {1: edges})[:, 0]), powers)


@pytest.mark.emulated
@pytest.mark.targets("gfx1201")
def test_indexing_past_the_registers_is_an_error(gpu, toolchain):
    text = "s_mov_b32 m0, 900; v_movreld_b32 v0, v1"
    with pytest.raises(HipError, match="M0 = 0x384 selects register 900"):
        Snippets(gpu, toolchain, [text]).run(text, {})
