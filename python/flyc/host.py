"""Prepares weights for the library's kernels, byte for byte as AITER lays them out.

    values, scales = flyc.host.quantize_mx(weights, "f4e2m1")
    b = flyc.host.shuffle_weights(values)
    scale_b = flyc.host.shuffle_scales(scales, "gfx950")

The work is done on the host. Each result is of the input's kind and on its device. Four-bit
elements are packed two to a byte; where the framework has no such type they are uint8, and a
function that cannot tell what such bytes hold takes a `dtype`.
"""

from typing import Literal, NamedTuple

from . import _runtime
from ._tensors import Tensor, dtype_name, from_host_array, to_host_array

__all__ = [
    "Quantized",
    "dequantize",
    "interleave_gate_up",
    "pack_int4",
    "quantize_mx",
    "quantize_rows",
    "separate_gate_up",
    "shuffle_scales",
    "shuffle_weights",
    "unpack_int4",
    "unshuffle_scales",
    "unshuffle_weights",
]

ScaleRule = Literal["round_up", "nearest", "even", "floor", "ceil"]


class Quantized(NamedTuple):
    values: Tensor
    scales: Tensor


def quantize_rows(x: Tensor, dtype: object) -> Quantized:
    """To i4, i8 or a float of 8 bits or fewer, with one f32 scale for each row."""
    values, scales = _runtime.quantize_rows(to_host_array(x), dtype_name(dtype))
    return Quantized(from_host_array(values, x), from_host_array(scales, x))


def quantize_mx(
    x: Tensor, dtype: object, *, rule: ScaleRule = "round_up", least_amax: float = 0.0
) -> Quantized:
    """To a float of 8 bits or fewer, with one e8m0 scale for each 32 elements of a row."""
    values, scales = _runtime.quantize_mx(to_host_array(x), dtype_name(dtype), rule, least_amax)
    return Quantized(from_host_array(values, x), from_host_array(scales, x))


def dequantize(
    values: Tensor, scales: Tensor, *, dtype: object = None, to: object = "f32"
) -> Tensor:
    """Each value times its scale, rounded once to the type `to`."""
    elements, factors = to_host_array(values, dtype), to_host_array(scales)
    if elements.dtype == "u8":
        raise _runtime.ArgumentError('say what the bytes of values hold, as in dtype="f4e2m1"')
    if factors.dtype == "u8":
        factors = to_host_array(scales, "e8m0")
    return from_host_array(_runtime.dequantize(elements, factors, dtype_name(to)), values)


def shuffle_weights(weights: Tensor, *, dtype: object = None) -> Tensor:
    """Gathers 16 rows by 16 bytes into each 256 bytes. Packed i4 needs `dtype="i4"`."""
    return from_host_array(_runtime.shuffle_weights(to_host_array(weights, dtype)), weights)


def unshuffle_weights(shuffled: Tensor, *, dtype: object = None) -> Tensor:
    return from_host_array(_runtime.unshuffle_weights(to_host_array(shuffled, dtype)), shuffled)


def pack_int4(values: Tensor) -> Tensor:
    """From int8 in [-8, 7] to bytes, each eight values v0..v7 as v0..v3 low and v4..v7 high."""
    return from_host_array(_runtime.pack_int4(to_host_array(values)), values)


def unpack_int4(packed: Tensor) -> Tensor:
    return from_host_array(_runtime.unpack_int4(to_host_array(packed, "i4")), packed)


def shuffle_scales(scales: Tensor, arch: str, *, row_multiple: int = 32) -> Tensor:
    """Pads and reorders e8m0 scales for `arch`. AITER's gfx950 kernels want `row_multiple=256`."""
    layout = _runtime.mx_layout_for(arch)
    shuffled = _runtime.shuffle_scales(to_host_array(scales), layout, row_multiple)
    return from_host_array(shuffled, scales)


def unshuffle_scales(shuffled: Tensor, arch: str, rows: int, blocks: int) -> Tensor:
    """The first `rows` by `blocks` scales, without the padding."""
    layout = _runtime.mx_layout_for(arch)
    scales = _runtime.unshuffle_scales(to_host_array(shuffled), layout, rows, blocks)
    return from_host_array(scales, shuffled)


def interleave_gate_up(matrix: Tensor, arch: str) -> Tensor:
    """Makes gate rows and the up rows below them alternate. Do this before shuffling."""
    layout = _runtime.gate_up_order(arch)
    return from_host_array(_runtime.interleave_gate_up(to_host_array(matrix), layout), matrix)


def separate_gate_up(interleaved: Tensor, arch: str) -> Tensor:
    layout = _runtime.gate_up_order(arch)
    matrix = _runtime.separate_gate_up(to_host_array(interleaved), layout)
    return from_host_array(matrix, interleaved)
