"""What reaches HIP when the tensors are on a GPU."""

import gc
import struct
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import flyc

TORCH_TYPES = {
    "boolean": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "f8e4m3fnuz": torch.float8_e4m3fnuz,
    "f8e5m2fnuz": torch.float8_e5m2fnuz,
    "e8m0": torch.float8_e8m0fnu,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}


def last_launch(mock):
    return [call for call in mock.take_calls() if call["name"] == "hipModuleLaunchKernel"][-1]


def copy_arguments(mock):
    """The two addresses, x's row stride, M and K."""
    return struct.unpack("<QQqii", bytes.fromhex(last_launch(mock)["args"]))


def names(mock):
    return [call["name"] for call in mock.take_calls()]


@pytest.fixture
def vectors(on_gpu):
    return [on_gpu(torch.zeros(100)) for _ in range(3)]


@pytest.fixture
def gemm_inputs(on_gpu):
    return (
        on_gpu(torch.empty(33, 64, dtype=torch.bfloat16)),
        on_gpu(torch.empty(100, 32, dtype=torch.float4_e2m1fn_x2)),
        on_gpu(torch.empty(100, 2, dtype=torch.float8_e8m0fnu)),
    )


@pytest.mark.parametrize("name", TORCH_TYPES)
def test_every_type_goes_through_without_a_copy(name, load, mock, on_gpu):
    x = on_gpu(torch.empty(5, 40, dtype=TORCH_TYPES[name]))[1:, 8:24]
    y = load(f"copy_{name}")(x)
    assert (y.dtype, y.shape) == (x.dtype, (4, 16))
    assert copy_arguments(mock) == (x.data_ptr(), y.data_ptr(), 40, 4, 16)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("f4e2m1", torch.float4_e2m1fn_x2), ("f4e2m1", torch.uint8), ("i4", torch.int8)],
)
def test_four_bit_tensors_count_two_elements_a_byte(name, dtype, load, mock, on_gpu):
    x = on_gpu(torch.empty(4, 40, dtype=dtype))[:, 8:24]
    y = load(f"copy_{name}")(x)
    assert y.shape == (4, 16)
    assert copy_arguments(mock) == (x.data_ptr(), y.data_ptr(), 80, 4, 32)
    with pytest.raises(ValueError, match="x packs two elements in a byte, so its last axis"):
        load(f"copy_{name}")(x[:, ::2])


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fnuz, torch.uint8])
def test_nothing_else_passes_for_fp8(dtype, load, on_gpu):
    with pytest.raises(ValueError, match=r"x must be f8e4m3\[M, K\], but is (f8e4m3fnuz|u8)"):
        load("copy_f8e4m3")(on_gpu(torch.empty(4, 16, dtype=dtype)))


def test_work_goes_to_the_tensors_device_and_the_current_stream(load, mock, vectors):
    axpy = load("axpy")
    axpy(*vectors, 2.0)
    for handle in (0x7654_3210_FEDC, 0x1000):
        mock.set_current_stream(handle)
        mock.take_calls()
        assert axpy(*vectors, 2.0) is vectors[2]
        (call,) = mock.take_calls()
        assert (call["device"], call["stream"]) == ("1", hex(handle))


def test_the_caller_may_name_a_stream(load, mock, vectors):
    axpy = load("axpy")
    ours = flyc.Stream(flyc.Device.open(1))
    for stream, handle in (
        (0xABCD_0000_0000, 0xABCD_0000_0000),
        (SimpleNamespace(cuda_stream=0x50), 0x50),
        (ours, ours.handle),
    ):
        axpy(*vectors, 2.0, stream=stream)
        assert last_launch(mock)["stream"] == hex(handle)
    with pytest.raises(TypeError, match="stream must be"):
        axpy(*vectors, 2.0, stream="fast")
    with pytest.raises(ValueError, match="the stream belongs to gfx950 device 0"):
        axpy(*vectors, 2.0, stream=flyc.Device.open(0).stream)


def test_mixed_devices_are_refused(load, vectors):
    a, b, c = vectors
    with pytest.raises(ValueError, match="axpy: b is on the host, but another argument is on GPU"):
        load("axpy")(a, torch.zeros(100), c, 1.0)
    with pytest.raises(ValueError, match=r"axpy: c is on GPU 0 \(gfx950\), but another .* GPU 1"):
        load("axpy")(a, b, flyc.Device.open(0).empty([100], "f32"), 1.0)


def test_every_call_is_checked(load, mock, vectors, on_gpu):
    axpy = load("axpy")
    a, b, c = vectors
    axpy(a, b, c, 1.0)
    mock.take_calls()
    wide = on_gpu(torch.zeros(200))
    for bad, message in (
        (wide, "n is 100 in a but 200 in b"),
        (wide[::2], r"b is f32\[100\] with strides \[2\], but it must be dense"),
        (wide[:1].expand(100), r"strides \[0\]"),
        (wide[1:101], "b starts at 0x[0-9a-f]+, but must be aligned to 16 bytes"),
        (b.double(), r"b must be f32\[n\], but is f64\[100\]"),
        (b.view(10, 10), r"but is f32\[10, 10\]"),
        (b.to(torch.complex64), "b has an element type that flyc lacks"),
        (b.view(100, *[1] * 8), "b has 9 axes"),
        (torch.zeros(100, device="meta"), "b cannot be shared"),
        (torch.zeros(100).to_sparse(), "b cannot be shared"),
        (c, "c is written, so it must not share memory with b"),
    ):
        with pytest.raises(flyc.ArgumentError, match=message):
            axpy(a, bad, c, 1.0)
    assert mock.take_calls() == []


def test_arguments_follow_pythons_rules(load, mock, vectors):
    axpy = load("axpy")
    a, b, c = vectors
    assert axpy(alpha=1, c=c, b=b, a=a) is c
    assert axpy(a, b, None, 1).shape == (100,)
    for call, message in (
        (lambda: axpy(a, b), r"alpha is missing from the call of axpy\(a: f32\[n\], "),
        (lambda: axpy(a, b, c, 1, 2), "got 5 positional arguments"),
        (lambda: axpy(a, b, alpa=1), "unknown argument 'alpa'; did you mean 'alpha'"),
        (lambda: axpy(a, b, a=a, alpha=1), "a is given twice"),
        (lambda: axpy(a, [1.0], alpha=1), "axpy: b must be a tensor, not list"),
        (lambda: axpy(a, 3, alpha=1), "axpy: b must be a tensor, not int"),
        (lambda: axpy(a, b, alpha="1"), "alpha must be a number, not str"),
        (lambda: axpy(a, b, alpha=a[0]), "alpha must be a number"),
    ):
        with pytest.raises(TypeError, match=message):
            call()


def test_scalars(load, mock, vectors, gemm_inputs):
    for alpha in (2.5, np.float32(2.5), np.float64(2.5), 3, np.int16(3), 2**70):
        load("axpy")(*vectors, alpha)
        assert struct.unpack("<24xf4x", bytes.fromhex(last_launch(mock)["args"])) == (alpha,)
    for splits, message in (
        (256, "splits is 256, which does not fit in u8"),
        (-(2**80), "splits does not fit in u8"),
        (2.0, "splits must be a number of type u8"),
    ):
        with pytest.raises(ValueError, match=message):
            load("gemm")(*gemm_inputs, splits=splits)


def test_outputs_and_workspaces_come_from_the_framework(load, mock, gemm_inputs):
    gemm = load("gemm")
    gemm(*gemm_inputs, splits=2)
    mock.take_calls()
    c = gemm(*gemm_inputs, splits=4)
    assert type(c) is type(gemm_inputs[0])
    assert (c.shape, c.stride()) == ((33, 100), (104, 1))
    assert names(mock) == ["hipMemsetAsync", "hipModuleLaunchKernel", "hipModuleLaunchKernel"]


def test_a_named_stream_keeps_its_own_workspace(load, mock, gemm_inputs):
    gemm = load("gemm")
    for _ in range(3):
        gemm(*gemm_inputs, splits=2, stream=0x77)
    assert names(mock).count("hipMalloc") == 1


def test_a_capture_holds_only_launches(load, mock, gemm_inputs):
    with flyc.Graph() as graph:
        c = weakref.ref(load("gemm")(*gemm_inputs, splits=2))
    calls = names(mock)
    assert calls[calls.index("hipStreamBeginCapture") + 1 : calls.index("hipStreamEndCapture")] == [
        "hipMemsetAsync",
        "hipModuleLaunchKernel",
        "hipModuleLaunchKernel",
    ]
    mock.set_current_stream(0x99)
    graph.replay()
    assert mock.take_calls() == [{"name": "hipGraphLaunch", "device": "1", "stream": "0x99"}]

    gc.collect()
    assert c() is not None
    del graph
    assert c() is None


class PlainProducer:
    """A tensor type with nothing but the `__dlpack__` of before version 1.0."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=-1)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_dlpack_producer_is_told_the_stream(load, mock):
    x = PlainProducer(flyc.Device.open(1).empty([3, 8], "f4e2m1"))
    y = load("copy_f4e2m1")(x, stream=0x42)
    assert x.streams == [0x42]
    assert (y.device.ordinal, y.dtype, y.shape) == (1, "f4e2m1", (3, 8))
    assert copy_arguments(mock)[2:] == (8, 3, 8)
    del x
    assert names(mock) == ["hipFree"]
