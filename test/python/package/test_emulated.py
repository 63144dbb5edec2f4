"""Artifacts that really run: host tensors on the emulator, and flyc's own arrays."""

import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest
import torch

import flyc

pytestmark = pytest.mark.usefixtures("emulator")
random = np.random.default_rng(1)


def whole_numbers(*shape, dtype=np.float32):
    return random.integers(-1000, 1000, shape).astype(dtype)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("n", [0, 1, 1003])
def test_host_tensors_are_done_when_the_call_returns(load, convert, n):
    a, b = convert(whole_numbers(n)), convert(whole_numbers(n))
    c = load("axpy")(a, b, alpha=3)
    assert type(c) is type(a)
    np.testing.assert_array_equal(c, 3 * a + b)


def test_a_profile_lists_the_calls_in_its_block(load):
    a = whole_numbers(1003)
    with flyc.Profile(flyc.Device.emulate("gfx950")) as profile:
        for _ in range(2):
            load("axpy")(a, a, alpha=3)
    load("axpy")(a, a, alpha=3)
    (row,) = profile.rows()
    assert (row["name"], row["blocks"], row["waves"], row["calls"]) == ("axpy", 16, 1, 2)
    assert "16 x 1" in str(profile)


def test_slices_are_used_in_place(load):
    wide, out = whole_numbers(6, 100, dtype=np.int32), np.full(8, 77, np.int32)
    load("negated_sums")(wide[::2, 3:67], out[4:7])
    np.testing.assert_array_equal(out, [77] * 4 + list(-wide[::2, 3:67].sum(1)) + [77])


def test_numpy_arrays_are_refused_by_name(load):
    a = whole_numbers(8)
    frozen = a.copy()
    frozen.flags.writeable = False
    np.testing.assert_array_equal(load("axpy")(frozen, a, alpha=1), 2 * a)
    for c, message in (
        (frozen, "c is written, but the tensor is read-only"),
        (a.astype(">f4"), "c cannot be shared: its byte order"),
        (a.astype(object), "c cannot be shared: flyc has no element type like object"),
        (a.copy()[::-1], r"c is f32\[8\] with strides \[-1\]"),
        (np.zeros(8, "f4,u1")["f0"], "strides of .* bytes are not whole elements"),
    ):
        with pytest.raises(ValueError, match=message):
            load("axpy")(a, a, c, 1)
    with pytest.raises(ValueError, match=r"strides \[1, 5\], but its last axis must be dense"):
        load("negated_sums")(np.zeros((5, 64), np.int32, order="F"))
    with pytest.raises(ValueError, match="a stream can be given only with tensors on a device"):
        load("axpy")(a, a, alpha=1, stream=0)


def test_a_graph_replays_on_the_tensors_present_contents(load):
    a = np.zeros((5, 64), np.int32)
    sums = np.full(5, 77, np.int32)
    with flyc.Graph() as graph:
        load("negated_sums")(a, sums)
        with pytest.raises(ValueError, match="n is 3 in a but 4 in b"):
            load("axpy")(whole_numbers(3), whole_numbers(4), alpha=1)
    assert (sums == 77).all()
    for _ in range(2):
        a[:] = whole_numbers(5, 64)
        graph.replay()
        np.testing.assert_array_equal(sums, -a.sum(1))


def test_a_graph_that_failed_does_not_replay(load):
    with pytest.raises(flyc.Error, match="already being recorded"), flyc.Graph() as graph:
        flyc.Graph().__enter__()
    with pytest.raises(flyc.Error, match="has not been recorded"):
        graph.replay()
    assert load("axpy")(np.ones(1, "f"), np.ones(1, "f"), alpha=1) == 2


def test_arrays_need_no_framework_on_the_device(load, device):
    if device.arch != "gfx950":
        pytest.skip(f"needs gfx950, but the GPU is {device.arch}")
    values = whole_numbers(5, 64, dtype=np.int32)
    stream = flyc.Stream(device)
    sums = load("negated_sums")(device.upload(values), stream=stream)
    stream.synchronize()
    assert (sums.device, sums.dtype, sums.shape) == (device, "i32", (5,))
    np.testing.assert_array_equal(sums.download(), -values.sum(1))


def test_other_threads_run_while_a_kernel_is_emulated(load):
    a, axpy = whole_numbers(1 << 19), load("axpy")
    c = axpy(a, a, alpha=0)
    inside, seen = False, []

    def watch():
        while not seen and inside is not None:
            time.sleep(0.001)
            if inside:
                seen.append(True)

    # With no forced switches, the watcher sees `inside` only if the call lets go of the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(20):
        inside = not seen
        if inside:
            axpy(a, a, c, 1)
    inside = None
    sys.setswitchinterval(interval)
    watcher.join()
    assert seen


def test_running_an_artifact_loads_no_compiler_driver_or_framework(artifacts):
    script = f"""
import sys, flyc
def mapped(name): return name in open("/proc/self/maps").read()
assert not any(map(mapped, ["libLLVM", "libflyc.so", "hipemu", "libamdhip"]))
assert not {{"numpy", "torch", "flyc._compiler"}} & set(sys.modules)
import numpy
one = numpy.ones(1, "f")
assert flyc.load({str(artifacts / "axpy.hsaco")!r})(one, one, alpha=2) == 3
assert not mapped("libflyc.so") and not mapped("libamdhip") and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_driver_is_opened_until_a_device_is(shared_mock):
    script = """
import flyc
def is_mapped(): return "_mock.so" in open("/proc/self/maps").read()
assert not is_mapped()
assert flyc.Device.count() > 0 and is_mapped()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_graph_keeps_the_storage_that_a_tensor_lets_go(load):
    a, c = torch.ones(8), torch.zeros(8)
    with flyc.Graph() as graph:
        load("axpy")(a, a, c, 2)
    recorded = weakref.ref(c.untyped_storage())
    c.data = torch.zeros(8)
    assert recorded() is not None
    graph.replay()
    assert torch.empty(0).set_(recorded()).tolist() == [3] * 8
    assert not c.any()


def test_a_graph_refuses_a_storage_that_has_moved(load):
    a, c = torch.ones(8), torch.zeros(8)
    with flyc.Graph() as graph:
        load("axpy")(a, a, c, 2)
    c.resize_(1 << 20)
    with pytest.raises(flyc.Error, match="axpy: c has been resized or moved"):
        graph.replay()


def test_lazy_negations_and_conjugates_are_refused(load):
    a, conjugate = torch.ones(1), torch.tensor([1 + 2j]).conj()
    with pytest.raises(ValueError, match="b has PyTorch's negative bit set"):
        load("axpy")(a, conjugate.imag, alpha=1)
    with pytest.raises(ValueError, match=r"axpy: b (has an element type|cannot be shared)"):
        load("axpy")(a, conjugate, alpha=1)
    assert load("axpy")(a, conjugate.imag.resolve_neg(), alpha=1) == -1


@pytest.mark.parametrize("replayed", [False, True])
def test_autograd_learns_that_a_saved_tensor_was_written(load, replayed):
    a, c, weight = torch.ones(4), torch.ones(4), torch.ones(4, requires_grad=True)
    with flyc.Graph() as graph:
        load("axpy")(a, a, c, 2)
    of_input, of_output = (weight * a).sum(), (weight * c).sum()
    if replayed:
        graph.replay()
    else:
        load("axpy")(a, a, c, 2)
    of_input.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        of_output.backward()


def test_a_tensor_that_requires_grad_is_written_only_outside_autograd(load):
    a, weight = torch.ones(4), torch.zeros(4, requires_grad=True)
    with pytest.raises(ValueError, match="c is written, but it requires grad"):
        load("axpy")(a, a, weight, 2)
    with torch.no_grad():
        assert load("axpy")(a, a, weight, 2).tolist() == [3] * 4
    with torch.inference_mode():
        assert load("axpy")(a, a, torch.zeros(4), 2).tolist() == [3] * 4
