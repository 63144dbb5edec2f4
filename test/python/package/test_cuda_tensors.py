"""What reaches the CUDA driver when the tensors are on an NVIDIA GPU."""

import pytest
import torch

import flyc

DLPACK_CUDA, DLPACK_ROCM = 2, 10


@pytest.fixture
def vectors(mock, on_gpu):
    mock.set_vendor(DLPACK_CUDA)
    yield [on_gpu(torch.zeros(100)) for _ in range(3)]
    mock.set_vendor(DLPACK_ROCM)


def test_work_goes_to_the_tensors_device_and_the_current_stream(load, mock, vectors):
    axpy = load("axpy.sm_90")
    axpy(*vectors, 2.0)
    mock.set_current_stream(0x7654_3210_FEDC)
    mock.take_calls()
    axpy(*vectors, 2.0)
    (call,) = mock.take_calls()
    assert (call["name"], call["device"]) == ("cuLaunchKernel", "1")
    assert call["stream"] == "0x76543210fedc"


def test_a_graph_replays_on_the_current_stream(load, mock, vectors):
    with flyc.Graph() as graph:
        load("axpy.sm_90")(*vectors, 2.0)
    mock.set_current_stream(0x99)
    mock.take_calls()
    graph.replay()
    assert mock.take_calls() == [{"name": "cuGraphLaunch", "device": "1", "stream": "0x99"}]


def test_vendors_do_not_mix(load, vectors):
    a, b, _ = vectors
    with pytest.raises(ValueError, match="axpy was compiled for gfx950, not for sm_90"):
        load("axpy")(*vectors, 1.0)
    with pytest.raises(ValueError, match=r"c is on GPU 1 \(gfx950\), .* is on GPU 1 \(sm_90\)"):
        load("axpy.sm_90")(a, b, flyc.Device.open(1).empty([100], "f32"), 1.0)
    with pytest.raises(flyc.Error, match="sm_90 needs an NVIDIA GPU, and tensors on it"):
        load("axpy.sm_90")(torch.zeros(4), torch.zeros(4), alpha=1.0)


def test_another_producer_is_told_the_default_stream_as_1(load, mock):
    gpu = flyc.Device.open_cuda(1)
    array, streams = gpu.empty([100], "f32"), []
    assert array.__dlpack_device__() == (DLPACK_CUDA, 1)

    class Producer:
        def __dlpack__(self, *, stream):
            streams.append(stream)
            return array.__dlpack__(stream=-1)

        def __dlpack_device__(self):
            return array.__dlpack_device__()

    assert load("axpy.sm_90")(Producer(), Producer(), alpha=1.0).device == gpu
    assert streams == [1, 1]
