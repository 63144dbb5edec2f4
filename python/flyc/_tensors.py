"""All that flyc knows about NumPy and PyTorch. It imports neither until it must make a tensor."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._runtime import ArgumentError, Array, Device, Error, HostArray, Stream

Tensor = Any
"""Anything with `__dlpack__`: a PyTorch tensor, a NumPy array, a flyc.Array."""

# Our name for each element type, and the one that NumPy, ml_dtypes and PyTorch share.
_FRAMEWORK_NAMES = {
    "boolean": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "f4e2m1": "float4_e2m1fn_x2",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "e8m0": "float8_e8m0fnu",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
_OUR_NAMES = {theirs: ours for ours, theirs in _FRAMEWORK_NAMES.items()}
_FOUR_BIT = ("f4e2m1", "i4")
_DLPACK_CUDA = 2
_DLPACK_ROCM = 10
_OPEN_GPU = {_DLPACK_CUDA: Device.open_cuda, _DLPACK_ROCM: Device.open}
# DLPack refuses 0 as a CUDA stream. This is the same stream's other handle.
_CUDA_LEGACY_STREAM = 1
_ALIGNMENT = 256


class HostMemory(NamedTuple):
    """A NumPy array. Its own DLPack export refuses bf16 and fp8."""

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    read_only: bool


def _is_numpy(value: object) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def is_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def version_incrementer() -> Callable[[tuple[Tensor]], object]:
    """PyTorch's `increment_version`, without its Python wrapper where this PyTorch allows."""
    torch = sys.modules["torch"]
    try:
        direct: Callable[[tuple[Tensor]], object] = torch._C._increment_version
        direct((torch.empty(0, device="cpu"),))
    except (AttributeError, TypeError):
        return lambda tensors: torch.autograd.graph.increment_version(*tensors)
    return direct


def dtype_name(value: object) -> str:
    """Our name for a framework's element type. Anything else is just turned into text."""
    if isinstance(value, str):
        return value
    text = value.__name__ if isinstance(value, type) else str(value)
    return _OUR_NAMES.get(text.removeprefix("torch."), text)


def stream_handle(stream: object) -> int:
    if isinstance(stream, Stream):
        return stream.handle
    handle = getattr(stream, "cuda_stream", stream)
    if isinstance(handle, bool) or not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise TypeError(f"stream must be a flyc.Stream, a PyTorch one or a handle, not {stream!r}")
    return handle


def _describe_numpy(array: Tensor) -> HostMemory:
    dtype = array.dtype
    if dtype.name in ("float4_e2m1fn", "int4"):
        raise ValueError("it has one four-bit element in each byte; pack them in a uint8 array")
    if dtype.name not in _OUR_NAMES:
        raise ValueError(f"flyc has no element type like {dtype}")
    if not dtype.isnative:
        raise ValueError("its byte order is not the machine's")
    if any(stride % dtype.itemsize for stride in array.strides):
        raise ValueError(f"its strides of {array.strides} bytes are not whole elements")
    strides = tuple(stride // dtype.itemsize for stride in array.strides)
    address, read_only = array.__array_interface__["data"]
    return HostMemory(address, _OUR_NAMES[dtype.name], array.shape, strides, read_only)


def export(tensor: Tensor, stream: object) -> tuple[object, int]:
    """A DLPack capsule or HostMemory, and the stream to use if the caller chose none.

    This serves the types that lack DLPack's C exchange table.
    """
    if _is_numpy(tensor):
        return _describe_numpy(tensor), 0
    if is_torch(tensor):
        torch = sys.modules["torch"]
        current = torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else 0
        return torch.utils.dlpack.to_dlpack(tensor), current

    # The producer orders its pending work before the stream that we name.
    ordering = {}
    kind = tensor.__dlpack_device__()[0]
    if kind in _OPEN_GPU:
        handle = 0 if stream is None else stream_handle(stream)
        ordering["stream"] = handle or (_CUDA_LEGACY_STREAM if kind == _DLPACK_CUDA else 0)
    try:
        return tensor.__dlpack__(max_version=(1, 3), **ordering), 0
    except TypeError:
        return tensor.__dlpack__(**ordering), 0


@functools.cache
def torch_dtype(dtype: str) -> Any:
    """Bytes stand in for the packed and scale types that this PyTorch lacks."""
    torch = sys.modules["torch"]
    if dtype in (*_FOUR_BIT, "e8m0"):
        return getattr(torch, _FRAMEWORK_NAMES.get(dtype, "uint8"), torch.uint8)
    return getattr(torch, _FRAMEWORK_NAMES[dtype])


def _empty_numpy(dtype: str, shape: Sequence[int]) -> Tensor:
    import numpy

    name = "uint8" if dtype in _FOUR_BIT else _FRAMEWORK_NAMES[dtype]
    if hasattr(numpy, name) or name == "bool":
        element = numpy.dtype(name)
    else:
        try:
            import ml_dtypes
        except ImportError as error:
            raise Error(f"NumPy needs the ml_dtypes package to hold {dtype}") from error
        element = numpy.dtype(getattr(ml_dtypes, name))
    size = math.prod(shape) * element.itemsize
    memory = numpy.empty(size + _ALIGNMENT, numpy.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(element).reshape(shape)


def _stored_shape(dtype: str, shape: Sequence[int]) -> list[int]:
    if not shape or shape[-1] % 2 == 1:
        raise ArgumentError(f"{dtype}{list(shape)} cannot be packed: its last extent must be even")
    return [*shape[:-1], shape[-1] // 2]


def empty(like: Tensor, dtype: str, shape: Sequence[int], stride_multiple: int = 0) -> Tensor:
    """A new tensor of the kind of `like`, on its device, with rows padded to `stride_multiple`.

    For other frameworks it is a NumPy array on the host and a flyc.Array on a GPU.
    """
    stored = _stored_shape(dtype, shape) if dtype in _FOUR_BIT else shape
    padding = 0
    if stride_multiple and len(shape) > 1:
        unit = math.lcm(stride_multiple, 2) // 2 if dtype in _FOUR_BIT else stride_multiple
        padding = -stored[-1] % unit
    # A symbolic size always takes the padded way, since asking would specialise the trace.
    is_padded = not isinstance(padding, int) or padding > 0
    padded = [*stored[:-1], stored[-1] + padding] if is_padded else stored

    if is_torch(like):
        tensor = like.new_empty(padded, dtype=torch_dtype(dtype))
    elif isinstance(like, Array):
        return like.device.empty(shape, dtype)
    elif like is not None and like.__dlpack_device__()[0] in _OPEN_GPU:
        kind, ordinal = like.__dlpack_device__()
        return _OPEN_GPU[kind](ordinal).empty(shape, dtype)
    else:
        tensor = _empty_numpy(dtype, padded)
    return tensor[..., : stored[-1]] if is_padded else tensor


def to_host_array(tensor: Tensor, dtype: object = None) -> HostArray:
    """A copy. `dtype` says what a tensor of bytes holds."""
    if isinstance(tensor, Array):
        tensor, dtype = tensor.download(), dtype or tensor.dtype
    if is_torch(tensor):
        # PyTorch cannot copy its packed type.
        is_packed = dtype_name(tensor.dtype) == "f4e2m1"
        if is_packed:
            tensor, dtype = tensor.view(torch_dtype("u8")), dtype or "f4e2m1"
        tensor = tensor.detach().cpu().resolve_neg().contiguous()
    elif _is_numpy(tensor) and not tensor.flags.c_contiguous:
        tensor = tensor.copy()
    return HostArray(tensor, None if dtype is None else dtype_name(dtype))


def from_host_array(values: HostArray, like: Tensor) -> Tensor:
    """A copy, of the kind of `like` and on its device."""
    if isinstance(like, Array):
        return like.device.upload(from_host_array(values, None), values.dtype)
    on_host = like.new_empty(0, device="cpu") if is_torch(like) else None
    tensor = empty(on_host, values.dtype, values.shape)
    values.copy_to(tensor)
    return tensor.to(like.device) if is_torch(like) else tensor
