"""C that clang compiles for the GPU gives what the same source gives on the host."""

import ctypes
import re

import numpy as np
import pytest
from hip import arguments
from random_c import random_cases
from toolchain import SOURCES

GROUP_SIZE = 64
TOTALS_BYTES = 67  # Of `Totals` in memory.c, without the padding at its end.

BUILDS = [
    pytest.param(["-O2"], id="optimised"),
    pytest.param(["-O0"], id="unoptimised"),
    pytest.param(["-mwavefrontsize64"], id="wave64", marks=pytest.mark.targets("gfx1201")),
    pytest.param(
        ["-Xclang", "-target-feature", "-Xclang", "+real-true16"],
        id="true16",
        marks=pytest.mark.targets("gfx1201", "gfx1250"),
    ),
]


def interesting_words(rng, count):
    """Random bits, mixed with small integers and with ordinary and extreme floats of each size."""
    size = 3 * count
    bits = rng.integers(0, 1 << 64, size, np.uint64)
    kinds = [bits, bits >> rng.integers(0, 64, size, np.uint64)]
    kinds.append(~kinds[1])
    for dtype in (np.float16, np.float32, np.float64):
        limits = np.finfo(dtype)
        edges = [0, 0.5, 1, 1.5, 2.5, np.inf, np.nan, limits.max, limits.tiny]
        edges += [limits.smallest_subnormal, limits.tiny * 0.75]
        elements = size * 8 // limits.dtype.itemsize
        signs = rng.choice([-1, 1], elements)
        kinds.append((rng.choice(edges, elements) * signs).astype(dtype).view(np.uint64))
        ordinary = rng.standard_normal(elements) * 2.0 ** rng.integers(-8, 12, elements)
        kinds.append(ordinary.astype(dtype).view(np.uint64))
    words = np.choose(rng.integers(0, len(kinds), size), kinds).reshape(count, 3)
    words[::16, 1] = words[::16, 0]
    return words


def on_host(function, inputs, outputs):
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (inputs, outputs))
    function(*pointers, len(inputs))
    return outputs


def check_cases(gpu, toolchain, rng, source, flags, count):
    code = toolchain.for_gpu(source, *flags)
    module, host = gpu.load(code), toolchain.for_host(source)
    names = sorted({name.decode() for name in re.findall(rb"\0(\w+)_uniform\.kd", code)})
    assert names
    words = interesting_words(rng, count)
    inputs = gpu.upload(words)
    faults = []
    for name in names:
        expected = on_host(host[name], words, np.zeros(count, np.uint64))
        shapes = {name: (count // GROUP_SIZE, GROUP_SIZE), name + "_uniform": (count // 16, 1)}
        for kernel, (grid, block) in shapes.items():
            out = gpu.poisoned(grid * block, np.uint64)
            module.run(kernel, grid, block, arguments(inputs, out))
            actual = out.read()
            if wrong := np.flatnonzero(actual != expected[: len(actual)]).tolist():
                first = ", ".join(map(hex, words[wrong[0]]))
                faults.append(f"{kernel}({first}) and {len(wrong) - 1} more")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("file", ["integers.c", "floats.c", "control.c"])
def test_functions(gpu, toolchain, rng, file, flags):
    count = 256 if "-O0" in flags else 2048
    check_cases(gpu, toolchain, rng, (SOURCES / file).read_text(), flags, count)


@pytest.mark.parametrize("flags", [BUILDS[0], BUILDS[3]])
def test_random_expressions(gpu, toolchain, rng, flags, pytestconfig):
    for seed in range(pytestconfig.getoption("random_programs")):
        check_cases(gpu, toolchain, rng, random_cases(seed, 60), flags, 512)


@pytest.fixture(scope="module")
def host_memory(toolchain):
    return toolchain.for_host((SOURCES / "memory.c").read_text())


# LLVM reduces a wave's atomics to one, by a loop over its lanes or by a scan made of DPP moves.
@pytest.fixture(scope="module", params=["None", "Iterative", "DPP"])
def memory_kernels(request, gpu, toolchain):
    strategy = f"-amdgpu-atomic-optimizer-strategy={request.param}"
    flags = ("-mllvm", strategy, "-munsafe-fp-atomics", "-Wno-atomic-alignment")
    return gpu.load(toolchain.for_gpu((SOURCES / "memory.c").read_text(), *flags))


@pytest.mark.parametrize(("kernel", "grid"), [("global_atomics", 4), ("shared_atomics", 1)])
def test_atomics(gpu, rng, host_memory, memory_kernels, kernel, grid):
    values = rng.integers(0, 1 << 64, 4 * GROUP_SIZE, np.uint64)
    totals = gpu.poisoned(128, np.uint8)
    memory_kernels.run("start_totals", 1, 1, arguments(totals))
    memory_kernels.run(kernel, grid, GROUP_SIZE, arguments(gpu.upload(values), totals))
    expected = on_host(host_memory.atomics, values, np.zeros(128, np.uint8))
    np.testing.assert_array_equal(totals.read()[:TOTALS_BYTES], expected[:TOTALS_BYTES])


def test_atomics_return_disjoint_ranges(gpu, rng, memory_kernels):
    sizes = rng.integers(0, 4, 4 * GROUP_SIZE, np.uint32)
    starts, total = gpu.poisoned(len(sizes), np.uint32), gpu.upload(np.zeros(1, np.uint32))
    memory_kernels.run("allocate", 4, GROUP_SIZE, arguments(gpu.upload(sizes), starts, total))
    slots = [start + np.arange(size) for start, size in zip(starts.read(), sizes, strict=True)]
    np.testing.assert_array_equal(np.sort(np.concatenate(slots)), np.arange(sizes.sum()))
    assert total.read() == sizes.sum()


def test_flat_pointers(gpu, rng, host_memory, memory_kernels):
    values = rng.integers(0, 1 << 64, 2 * GROUP_SIZE, np.uint64)
    out = gpu.poisoned(len(values), np.uint64)
    memory_kernels.run("flat_pointers", 2, GROUP_SIZE, arguments(gpu.upload(values), out))
    expected = on_host(host_memory.flat_pointers, values, np.zeros_like(values))
    np.testing.assert_array_equal(out.read(), expected)
