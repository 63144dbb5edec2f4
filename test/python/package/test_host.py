"""The host helpers, against NumPy expressions of the layouts that they document."""

import ml_dtypes
import numpy as np
import pytest
import torch

from flyc import host

random = np.random.default_rng(2)


def as_bytes(tensor):
    return tensor.view(torch.uint8).numpy() if torch.is_tensor(tensor) else tensor.view(np.uint8)


@pytest.mark.parametrize(
    "dtype",
    [np.uint8, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fnuz, torch.float4_e2m1fn_x2, torch.half],
)
def test_shuffle_weights(dtype):
    raw = random.integers(0, 256, (32, 128), np.uint8)
    weights = (
        torch.from_numpy(raw).view(dtype) if isinstance(dtype, torch.dtype) else raw.view(dtype)
    )
    shuffled = host.shuffle_weights(weights)
    assert (shuffled.dtype, shuffled.shape) == (weights.dtype, weights.shape)
    expected = raw.reshape(2, 16, 8, 16).transpose(0, 2, 1, 3).reshape(32, 128)
    np.testing.assert_array_equal(as_bytes(shuffled), expected)
    np.testing.assert_array_equal(as_bytes(host.unshuffle_weights(shuffled)), raw)


def test_strided_inputs_are_honoured():
    raw = random.integers(0, 256, (32, 64), np.uint8)
    for view in (raw.T, torch.from_numpy(raw).T):
        np.testing.assert_array_equal(
            host.shuffle_weights(view), host.shuffle_weights(raw.T.copy())
        )


def test_pack_int4():
    values = random.integers(-8, 8, (3, 16), np.int8)
    nibbles = (values & 15).astype(np.uint8).reshape(3, 2, 2, 4)
    packed = host.pack_int4(values)
    np.testing.assert_array_equal(packed, (nibbles[:, :, 0] | nibbles[:, :, 1] << 4).reshape(3, 8))
    np.testing.assert_array_equal(host.unpack_int4(packed), values)


def test_shuffle_scales():
    scales = random.integers(0, 255, (64, 8), np.uint8)
    shuffled = host.shuffle_scales(scales, "gfx1250")
    expected = scales.reshape(2, 32, 2, 4).transpose(0, 2, 1, 3)
    np.testing.assert_array_equal(shuffled.ravel(), expected.ravel())
    padded = host.shuffle_scales(scales[:5, :3], "gfx950", row_multiple=256)
    assert padded.size == 256 * 8
    np.testing.assert_array_equal(host.unshuffle_scales(padded, "gfx950", 5, 3), scales[:5, :3])


def test_gate_and_up_rows_alternate():
    matrix = torch.arange(8.0).view(4, 2)
    mixed = host.interleave_gate_up(matrix, "gfx1250")
    assert mixed.equal(matrix[[0, 2, 1, 3]])
    assert host.separate_gate_up(mixed, "gfx1250").equal(matrix)


def test_quantize_rows():
    x = torch.randn(7, 50, generator=torch.manual_seed(3))
    values, scales = host.quantize_rows(x, torch.float8_e4m3fn)
    assert scales.equal(x.abs().amax(1) / 448)
    assert values.float().equal((x / scales[:, None]).to(torch.float8_e4m3fn).float())
    assert host.dequantize(values, scales).equal(values.float() * scales[:, None])


def test_quantize_mx():
    x = random.standard_normal((4, 2, 32), np.float32)
    scale = np.exp2(np.ceil(np.log2(np.abs(x).max(2, keepdims=True) / 6)))
    expected = (x / scale).astype(ml_dtypes.float4_e2m1fn).astype(np.float32) * scale

    values, scales = host.quantize_mx(x.reshape(4, 64), "f4e2m1")
    assert (values.dtype, values.shape) == (np.uint8, (4, 32))
    np.testing.assert_array_equal(scales.astype(np.float32), scale[..., 0])
    restored = host.dequantize(values, scales, dtype="f4e2m1")
    np.testing.assert_array_equal(restored, expected.reshape(4, 64))

    values, scales = host.quantize_mx(torch.from_numpy(x).view(4, 64), "f4e2m1")
    assert (values.dtype, scales.dtype) == (torch.float4_e2m1fn_x2, torch.float8_e8m0fnu)
    np.testing.assert_array_equal(host.dequantize(values, scales), restored)


def test_errors_name_the_cause():
    x = np.ones((2, 32), np.float32)
    with pytest.raises(ValueError, match="unknown element type 'f4e2m'; did you mean 'f4e2m1'"):
        host.quantize_mx(x, "f4e2m")
    with pytest.raises(ValueError, match="unknown scale rule 'flor'"):
        host.quantize_mx(x, "f4e2m1", rule="flor")
    with pytest.raises(ValueError, match="say what the bytes of values hold"):
        host.dequantize(*host.quantize_mx(x, "f4e2m1"))
    with pytest.raises(ValueError, match="one four-bit element in each byte"):
        host.shuffle_weights(x.astype(ml_dtypes.float4_e2m1fn))
    with pytest.raises(TypeError, match="must be a tensor, not list"):
        host.pack_int4([1, 2])
