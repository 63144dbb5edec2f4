"""Kernels that FlyDSL compiles (bench/flydsl_peer.py) give NumPy's results."""

import importlib

import numpy as np
import pytest
from hip import arguments
from reference import (
    BF16,
    FP4,
    FP8,
    assert_close,
    assert_same,
    attention,
    normal,
    product,
    random_scaled,
    small_integers,
    softmax,
)

pytest.importorskip("flydsl", reason="FlyDSL is not installed: pip install flydsl==0.5.0")
flydsl_peer = importlib.import_module("flydsl_peer")

pytestmark = pytest.mark.targets(flydsl_peer.TARGET)
BF16_ROUNDING = 2**-8 * 1.01
COLUMNS = 4096


@pytest.fixture
def run(gpu, toolchain, tmp_path, monkeypatch):
    for name, value in flydsl_peer.environment(tmp_path, toolchain.llvm / "ld.lld").items():
        monkeypatch.setenv(name, value)

    def compile_and_run(name, grid, *values, **sizes):
        kernel = flydsl_peer.unpack(flydsl_peer.compile_case(flydsl_peer.cases(**sizes)[name]))
        assert kernel.scratch_bytes == 0, "a peer that spills is unfairly slow to compile"
        gpu.load(kernel.code).run(kernel.symbol, grid, kernel.threads, arguments(*values))

    return compile_and_run


def test_vector_add(gpu, rng, run):
    x, y = normal(rng, (2, 3 * 1024), np.float32)
    out = gpu.poisoned(x.shape, np.float32)
    run("vadd", 3, gpu.upload(x), gpu.upload(y), out)
    assert_same(out.read(), x + y)


def test_softmax(gpu, rng, run):
    x = normal(rng, (5, COLUMNS), BF16)
    x[0, -1] = 100  # It overflows unless every wave learns of it.
    out = gpu.poisoned(x.shape, BF16)
    run("softmax", len(x), gpu.upload(x), out)
    assert_close(out.read(), softmax(x.astype(float)), BF16_ROUNDING, 1e-37)


def test_rmsnorm(gpu, rng, run):
    x, weight = normal(rng, (5, COLUMNS), BF16), normal(rng, COLUMNS, BF16)
    out = gpu.poisoned(x.shape, BF16)
    run("rmsnorm", len(x), gpu.upload(x), gpu.upload(weight), out, 0.25)
    wide = x.astype(float)
    expected = wide / np.sqrt((wide**2).mean(1, keepdims=True) + 0.25) * weight.astype(float)
    assert_close(out.read(), expected, BF16_ROUNDING)


@pytest.mark.parametrize(
    ("name", "dtype", "tile", "depth"),
    [
        ("gemm_bf16_128", BF16, 128, 64),
        ("gemm_bf16_256", BF16, 256, 64),
        ("gemm_fp8", FP8, 256, 128),
        ("gemm_mxfp4", FP4, 256, 256),
    ],
)
def test_gemm(gpu, rng, run, name, dtype, tile, depth):
    """Two tiles each way, and two trips round the loop."""
    size, k = 2 * tile, 4 * depth

    def operand():
        if dtype == FP4:
            return random_scaled(rng, size, k, FP4)
        values = small_integers(rng, (size, k), dtype, 8)
        return values, np.zeros(1, np.uint8), values

    (a, a_scales, a_values), (b, b_scales, b_values) = operand(), operand()
    c = gpu.poisoned((size, size), BF16)
    run(name, (2, 2), *map(gpu.upload, (a, b, a_scales, b_scales)), c, n=size, k=k)
    assert_same(c.read(), product(a_values, b_values).astype(BF16))


def test_causal_attention(gpu, rng, run):
    length, scale = 512, 128**-0.5
    q, k, v = normal(rng, (3, 2, length, 128), BF16)
    out = gpu.poisoned(q.shape, BF16)
    run("attn_causal", (2, 2), *map(gpu.upload, (q, k, v)), out, length, scale)
    # The first rows average few values, so rounding the probabilities to bf16 shows.
    assert_close(out.read(), attention(q, k, v, scale, causal=True)[0], BF16_ROUNDING, 6e-3)
