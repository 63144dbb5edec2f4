"""Kernels that Triton compiles (bench/triton_peer.py) give NumPy's results."""

import importlib

import ml_dtypes
import numpy as np
import pytest
from hip import arguments
from reference import (
    BF16,
    FP4,
    assert_close,
    assert_same,
    attention,
    normal,
    product,
    random_scaled,
    small_integers,
    softmax,
)

pytest.importorskip("triton")
triton_peer = importlib.import_module("triton_peer")

WITH_DOT = pytest.mark.targets("gfx942", "gfx950", "gfx1201")
BF16_ROUNDING = 2**-8 * 1.01


class Kernel:
    def __init__(self, gpu, name):
        case = triton_peer.cases(gpu.arch)[name]
        compiled = triton_peer.compile_case(case, gpu.arch, cached=True)
        self.constants, self.about = case.constants, compiled.metadata
        # Their two groups of waves reach a barrier with LDS reads in flight: see docs/evidence.md.
        self.has_race = gpu.arch == "gfx950" and name in ("gemm_fp8", "gemm_mxfp4")
        self.module = gpu.load(compiled.asm["hsaco"])

    def run(self, grid, *values):
        given = arguments(*values)
        # Triton appends two scratch pointers, which these kernels do not use.
        kernargs = given + bytes(-len(given) % 8 + 16)
        block = self.about.num_warps * self.about.warp_size
        launch = (self.about.name, grid, block, kernargs, self.about.shared)
        if self.has_race:
            self.module.run_with_race("offen lds.*other side.*ds_read", *launch)
        else:
            self.module.run(*launch)


def test_vector_add(gpu, rng):
    x, y = normal(rng, (2, 2576), np.float32)
    out = gpu.poisoned(x.shape, np.float32)
    Kernel(gpu, "vadd").run(3, gpu.upload(x), gpu.upload(y), out, x.size)
    assert_same(out.read(), x + y)


def test_softmax(gpu, rng):
    x = normal(rng, (5, 3008), BF16)
    out = gpu.poisoned(x.shape, BF16)
    Kernel(gpu, "softmax").run(len(x), gpu.upload(x), out, x.shape[1])
    assert_close(out.read(), softmax(x.astype(float)), BF16_ROUNDING)


def test_rmsnorm(gpu, rng):
    x, weight = normal(rng, (5, 3008), BF16), normal(rng, 3008, BF16)
    out = gpu.poisoned(x.shape, BF16)
    Kernel(gpu, "rmsnorm").run(len(x), gpu.upload(x), gpu.upload(weight), out, x.shape[1], 0.25)
    wide = x.astype(float)
    expected = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 0.25) * weight.astype(float)
    assert_close(out.read(), expected, BF16_ROUNDING)


def gemm_sizes(kernel):
    """Two tiles, and enough steps to go round the pipelined loop."""
    return 2 * kernel.constants["BM"], kernel.constants["BN"], 4 * kernel.constants["BK"]


@WITH_DOT
@pytest.mark.parametrize("name", ["gemm_bf16_128", "gemm_bf16_256", "gemm_fp8"])
def test_gemm(gpu, rng, name):
    fp8 = ml_dtypes.float8_e4m3fnuz if gpu.arch == "gfx942" else ml_dtypes.float8_e4m3fn
    kernel = Kernel(gpu, name)
    m, n, k = gemm_sizes(kernel)
    a, b = (small_integers(rng, (rows, k), fp8 if "fp8" in name else BF16, 8) for rows in (m, n))
    c = gpu.poisoned((m, n), BF16)
    kernel.run(2, gpu.upload(a), gpu.upload(b), c, m, n, k)
    assert_same(c.read(), product(a, b).astype(BF16))


@pytest.mark.targets("gfx950", "gfx1250")
def test_gemm_mxfp4(gpu, rng):
    kernel = Kernel(gpu, "gemm_mxfp4")
    m, n, k = gemm_sizes(kernel)
    a, a_scales, a_values = random_scaled(rng, m, k, FP4)
    b, b_scales, b_values = random_scaled(rng, n, k, FP4)
    c = gpu.poisoned((m, n), BF16)
    kernel.run(2, *map(gpu.upload, (a, b, a_scales, b_scales)), c, m, n, k)
    assert_same(c.read(), product(a_values, b_values).astype(BF16))


@WITH_DOT
def test_causal_attention(gpu, rng):
    kernel = Kernel(gpu, "attn_causal")
    length, scale = 2 * kernel.constants["BM"], 128**-0.5
    q, k, v = normal(rng, (3, 2, length, 128), BF16)
    out = gpu.poisoned(q.shape, BF16)
    kernel.run((2, 2), *map(gpu.upload, (q, k, v)), out, length, scale)
    # The first rows average few values, so rounding the probabilities to bf16 shows.
    assert_close(out.read(), attention(q, k, v, scale, causal=True)[0], BF16_ROUNDING, 6e-3)
