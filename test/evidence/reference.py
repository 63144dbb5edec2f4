"""NumPy references and checks that the kernel tests share."""

import ml_dtypes
import numpy as np

BF16 = ml_dtypes.bfloat16
FP8 = ml_dtypes.float8_e4m3fn
FP4 = ml_dtypes.float4_e2m1fn
E8M0 = ml_dtypes.float8_e8m0fnu


def small_integers(rng, shape, dtype, limit=4):
    """Sums of their products are exact in f32, in any order."""
    return rng.integers(-limit, limit + 1, shape).astype(np.float32).astype(dtype)


def normal(rng, shape, dtype):
    return rng.standard_normal(shape, np.float32).astype(dtype)


def product(a, b):
    """a @ b.T, in f64."""
    return a.astype(np.float64) @ b.astype(np.float64).T


def pack_bits(codes, bits):
    """Packs the last axis into bytes, the first code lowest."""
    planes = np.unpackbits(codes[..., None].view(np.uint8), axis=-1, bitorder="little")[..., :bits]
    return np.packbits(planes.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


def unpack_bits(data, bits):
    planes = np.unpackbits(data.view(np.uint8), axis=-1, bitorder="little")
    planes = planes.reshape(*data.shape[:-1], -1, bits)
    return np.packbits(planes, axis=-1, bitorder="little")[..., 0]


def random_scaled(rng, rows, depth, dtype, block=32, scale_type=E8M0):
    """A block-scaled matrix: its packed bytes, its scales and the values that they stand for.

    The numbers have few enough bits that sums of their products are exact in f32.
    """
    signed = [sign * size for sign in (-1, 1) for size in (0.0, 0.5, 1, 1.5, 2, 3, 4, 6)]
    elements = rng.choice(signed, (rows, depth)).astype(dtype)
    scales = rng.choice([0.5, 1, 1.5, 2], (rows, depth // block)).astype(scale_type)
    values = elements.astype(float) * scales.astype(float).repeat(block, axis=1)
    return pack_bits(elements, ml_dtypes.finfo(dtype).bits), scales.view(np.uint8), values


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v, scale, causal=False):
    """The output and the log-sum-exp, for [..., sequence, 128] arrays."""
    scores = scale * q.astype(float) @ k.astype(float).swapaxes(-1, -2)
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    return softmax(scores) @ v.astype(float), np.logaddexp.reduce(scores, axis=-1)


def assert_same(actual, expected):
    """Equal in every element, where a NaN equals a NaN."""
    np.testing.assert_array_equal(actual.astype(float), expected.astype(float), strict=True)


def assert_close(actual, expected, relative, absolute=0.0):
    np.testing.assert_allclose(actual.astype(float), expected, relative, absolute, equal_nan=False)
