"""Every narrow-float conversion agrees with ml_dtypes.

The kernels call clang's builtins, so it is LLVM that picks each instruction's selector bits.
"""

from dataclasses import dataclass
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from hip import arguments
from reference import BF16, pack_bits, unpack_bits

WIDE = ("f32", "f16", "bf16")
FP8, FP6 = ("fp8", "bf8"), ("fp6", "bf6")

PRELUDE = """
#include "case.h"
typedef __bf16 bf16;
#define AS(type) (*(const GLOBAL typeof(type) *)&in[THREAD * stride])
#define OLD(type) PUN(typeof(type), u32, old)
#define CONVERSION(name, expression)                                                             \\
  KERNEL name(const GLOBAL u8 *in, const GLOBAL u32 *extra, GLOBAL u8 *out, u32 stride) {        \\
    [[maybe_unused]] const u32 bytes = extra[3 * THREAD], seed = extra[3 * THREAD + 1];          \\
    [[maybe_unused]] const u32 old = extra[3 * THREAD + 2];                                      \\
    [[maybe_unused]] const f32 scale = asF32(bytes);                                             \\
    auto result = expression;                                                                    \\
    *(GLOBAL typeof(result) *)&out[THREAD * stride] = result;                                    \\
  }
"""


def dtype_of(name, arch):
    fnuz = arch == "gfx942"
    return {
        "f32": np.float32,
        "f16": np.float16,
        "bf16": BF16,
        "fp8": ml_dtypes.float8_e4m3fnuz if fnuz else ml_dtypes.float8_e4m3fn,
        "bf8": ml_dtypes.float8_e5m2fnuz if fnuz else ml_dtypes.float8_e5m2,
        "fp6": ml_dtypes.float6_e2m3fn,
        "bf6": ml_dtypes.float6_e3m2fn,
        "fp4": ml_dtypes.float4_e2m1fn,
    }[name]


def bits_of(dtype):
    return ml_dtypes.finfo(dtype).bits


@dataclass(frozen=True)
class Form:
    """A C expression that converts `count` values."""

    to: str
    source: str
    count: int
    expression: str
    # Which part of a dword the values come from, or go to; the rest of `old` then survives.
    source_part: int = 0
    result_part: int | None = None


def builtin(prefix, to, source, count, operands, source_parts=1, result_parts=0):
    """A form for each choice of parts, which are the builtin's last operands."""
    for read, write in product(range(source_parts), range(result_parts) or [None]):
        parts = [read] * (source_parts > 1) + [write] * (result_parts > 0)
        call = ", ".join([operands, *map(str, parts)])
        expression = f"__builtin_amdgcn_cvt_{prefix}{to}_{source}({call})"
        yield Form(to, source, count, expression, read, write)


def vector(name, count):
    return f"AS(VECTOR({name}, {count}))"


PAIR = f"{vector('f32', 2)}.x, {vector('f32', 2)}.y"


def common_forms():
    for name in ("f16", "bf16"):
        for to, source in ((name, "f32"), ("f32", name)):
            yield Form(to, source, 1, f"({to})AS({source})")
            yield Form(
                to, source, 2, f"__builtin_convertvector({vector(source, 2)}, VECTOR({to}, 2))"
            )
    for name in FP8:
        yield from builtin("", "f32", name, 1, "AS(i32)", source_parts=4)
        yield from builtin("pk_", "f32", name, 2, "AS(i32)", source_parts=2)
        yield from builtin("pk_", name, "f32", 2, f"{PAIR}, old", result_parts=2)
        yield from builtin("sr_", name, "f32", 1, "AS(f32), seed, old", result_parts=4)


def gfx950_forms():
    for wide, name in product(WIDE, (*FP8, "fp4")):
        parts = 4 if name == "fp4" else 2
        old = "old" if name == "fp4" else "OLD(VECTOR(i16, 2))"
        pair = PAIR if wide == "f32" else vector(wide, 2)
        yield from builtin("scalef32_pk_", wide, name, 2, "AS(u32), scale", source_parts=parts)
        yield from builtin("scalef32_pk_", name, wide, 2, f"{old}, {pair}, scale", 1, parts)
        prefix, count = ("scalef32_sr_pk_", 2) if name == "fp4" else ("scalef32_sr_", 1)
        values = vector(wide, 2) if count == 2 else f"AS({wide})"
        yield from builtin(prefix, name, wide, count, f"old, {values}, seed, scale", 1, 4)
    for name in FP8:
        yield from builtin("scalef32_", "f32", name, 1, "AS(i32), scale", source_parts=4)
        yield from builtin("scalef32_", "f16", name, 1, "OLD(VECTOR(f16, 2)), AS(i32), scale", 4, 2)
    for wide, name in product(WIDE, FP6):
        values = vector(wide, 32)
        yield from builtin("scalef32_pk32_", wide, name, 32, f"{vector('u32', 6)}, scale")
        yield from builtin("scalef32_sr_pk32_", name, wide, 32, f"{values}, seed, scale")
        if wide == "f32":
            yield from builtin(
                "scalef32_2xpk16_", name, wide, 32, f"{values}.even, {values}.odd, scale"
            )
        else:
            yield from builtin("scalef32_pk32_", name, wide, 32, f"{values}, scale")
    for name in ("f16", "bf16"):
        yield from builtin("sr_", name, "f32", 1, f"OLD(VECTOR({name}, 2)), AS(f32), seed", 1, 2)


def gfx1250_forms():
    for name in FP8:
        yield from builtin("", "f16", name, 1, "AS(i32)", source_parts=4)
        yield from builtin("pk_", "f16", name, 2, "AS(i16)")
        yield from builtin("pk_", name, "f16", 2, vector("f16", 2))
        yield from builtin("sr_", name, "f16", 1, "AS(f16), seed, old", result_parts=4)
    for wide, name in product(WIDE, (*FP8, *FP6, "fp4")):
        count = 16 if name in FP6 else 8
        packed = "AS(u32)" if name == "fp4" else vector("u32", 3 if name in FP6 else 2)
        values = vector(wide, count)
        yield from builtin(f"scale_pk{count}_", wide, name, count, f"{packed}, bytes, 0")
        yield from builtin(f"scalef32_pk{count}_", name, wide, count, f"{values}, scale")
        yield from builtin(f"scalef32_sr_pk{count}_", name, wide, count, f"{values}, seed, scale")
    for name in ("f16", "bf16"):
        yield from builtin("sr_pk_", name, "f32", 2, f"{PAIR}, seed")


def all_values(dtype):
    """Every code of a type of 16 bits or fewer."""
    return np.arange(1 << bits_of(dtype)).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def finite_values(dtype):
    values = all_values(dtype).astype(float)
    return np.unique(values[np.isfinite(values)])


def hard_cases(rng, to, source):
    """Every value of `to`, every tie between two, the tie of overflow, and their neighbours."""
    exact = finite_values(to)
    exact = np.concatenate([[2 * exact[0] - exact[1]], exact, [2 * exact[-1] - exact[-2]]])
    points = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2]).astype(source)
    codes = points.view(f"u{points.itemsize}")
    noise = rng.integers(0, np.iinfo(codes.dtype).max, 1024, codes.dtype)
    specials = np.array([np.inf, -np.inf, np.nan, -0.0], source)
    return np.concatenate(
        [*(c.view(source) for c in (codes, codes + 1, codes - 1, noise)), specials]
    )


def encoded(values):
    bits = bits_of(values.dtype)
    return pack_bits(values, bits) if bits < 8 else values.view(np.uint8)


class Trial:
    """Runs one form, and finds the exact values that it should have rounded."""

    def __init__(self, gpu, rng, module, kernel, form):
        self.to, source = dtype_of(form.to, gpu.arch), dtype_of(form.source, gpu.arch)
        self.widens = bits_of(self.to) > bits_of(source)
        cases = all_values(source) if self.widens else hard_cases(rng, self.to, source)
        # Each case comes once with the scale 1, and then with others.
        plain_lanes = -(-len(cases) // (64 * form.count)) * 64
        lanes = plain_lanes + 1024
        values = np.resize(cases, (lanes, form.count))
        factors, scale_words = self.scales(rng, form, lanes, plain_lanes)
        if not self.widens:
            values = (values.astype(float) * factors).astype(source)
        if bits_of(self.to) < 8:  # These have no NaN, and the manuals do not say what they give.
            values[np.isnan(values)] = 0
        self.exact = values.astype(float) * (factors if self.widens else 1 / factors)

        stride = 4 * form.count
        records = rng.integers(0, 256, (lanes, stride), np.uint8)
        data = encoded(values)
        records[:, form.source_part * data.shape[1] :][:, : data.shape[1]] = data
        extra = rng.integers(0, 1 << 32, (lanes, 3), np.uint32)
        extra[:, 0] = scale_words
        out = gpu.poisoned(records.shape, np.uint8)
        module.run(
            kernel, lanes // 64, 64, arguments(gpu.upload(records), gpu.upload(extra), out, stride)
        )
        self.actual = self.results(form, out.read(), extra[:, 2:].copy().view(np.uint8))

    def scales(self, rng, form, lanes, plain_lanes):
        codes = np.full(lanes, 127, np.uint32)
        if "scale" in form.expression and self.widens:
            codes[plain_lanes:] = np.arange(lanes - plain_lanes) // 32 * 8 + rng.integers(0, 8)
            codes[-32:], codes[plain_lanes:][:32] = 255, 0
        elif "scale" in form.expression:
            codes[plain_lanes:] = rng.integers(107, 148, lanes - plain_lanes)
        factors = codes.astype(np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(float)[:, None]
        if (
            "bytes" in form.expression
        ):  # The same in every lane and byte that `scale_sel` could pick.
            return factors, codes * 0x01010101
        # Only the exponent of an f32 scale counts.
        return factors, codes << 23 | rng.integers(0, 1 << 23, lanes, np.uint32)

    def results(self, form, records, old):
        size = form.count * bits_of(self.to) // 8
        start = (form.result_part or 0) * size
        # LLVM 22 forgets to move `old` into the result register of the stochastic fp4 conversions.
        if form.result_part is not None and "sr_pk_fp4" not in form.expression:
            others = np.r_[0:start, start + size : 4]
            np.testing.assert_array_equal(records[:, others], old[:, others], "`old` was changed")
        data = records[:, start : start + size].copy()
        return (unpack_bits(data, bits_of(self.to)) if bits_of(self.to) < 8 else data).view(self.to)

    def check_nearest(self):
        actual, expected = self.actual.astype(float), self.exact.astype(self.to).astype(float)
        np.testing.assert_array_equal(actual, expected)
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))

    def check_stochastic(self):
        """Each result is one of the two neighbours, and the nearer one is the likelier."""
        grid = finite_values(self.to)
        inside = np.abs(self.exact) <= grid[-1]
        exact, actual = self.exact[inside], self.actual.astype(float)[inside]
        below = grid[np.searchsorted(grid, exact, "right") - 1]
        above = grid[np.searchsorted(grid, exact, "left")]
        assert ((actual == below) | (actual == above)).all()
        rounded = above != below
        chance = ((exact - below) / (above - below))[rounded]
        went_up = (actual == above)[rounded]
        assert abs(went_up.mean() - chance.mean()) < 0.06
        assert abs(went_up[abs(chance - 0.5) < 0.1].mean() - 0.5) < 0.15
        assert (went_up == (chance > 0.5))[abs(chance - 0.5) > 0.45].mean() > 0.95


@pytest.mark.parametrize(
    "forms",
    [
        common_forms,
        pytest.param(gfx950_forms, marks=pytest.mark.targets("gfx950")),
        pytest.param(gfx1250_forms, marks=pytest.mark.targets("gfx1250")),
    ],
)
@np.errstate(all="ignore")
def test_conversions(gpu, toolchain, rng, forms):
    kernels = {f"convert{i}": form for i, form in enumerate(forms())}
    lines = (f"CONVERSION({name}, ({form.expression}))" for name, form in kernels.items())
    module = gpu.load(toolchain.for_gpu(PRELUDE + "\n".join(lines)))
    faults = []
    for name, form in kernels.items():
        try:
            trial = Trial(gpu, rng, module, name, form)
            trial.check_stochastic() if "seed" in form.expression else trial.check_nearest()
        except AssertionError as error:
            faults.append(f"{form.expression}: {error}")
        gpu.free_all()
    assert not faults, "\n".join(faults)


def test_fp8_flavour_belongs_to_the_target(gpu, toolchain):
    """The same bytes mean half as much on gfx942, whose only NaN is the others' negative zero."""
    source = PRELUDE + "CONVERSION(widen, __builtin_amdgcn_cvt_f32_fp8(AS(i32), 0))"
    codes, extra = gpu.upload(np.uint32([0x38, 0x7E, 0x7F, 0x80])), gpu.upload(np.zeros(12, "u4"))
    out = gpu.poisoned(4, np.float32)
    gpu.load(toolchain.for_gpu(source)).run("widen", 1, 4, arguments(codes, extra, out, 4))
    expected = [0.5, 224, 240, np.nan] if gpu.arch == "gfx942" else [1, 448, np.nan, -0.0]
    np.testing.assert_array_equal(out.read(), expected)
