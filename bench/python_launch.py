"""The host's cost of a launch from Python, against a HIP library whose calls do nothing.

    PYTHONPATH=build/python:test/python python bench/python_launch.py build

The PyTorch tensors are real ones whose DLPack table claims a GPU, so the time includes PyTorch's
own part in describing them. Each figure is the best of several rounds, in CPU time. The status is
1 if the first is over its budget.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import torch
from mock_gpu import MockGpu, write_artifacts

import flyc

CALLS = 20_000
ROUNDS = 15
BUDGET_MICROSECONDS = 2.0


def report(label: str, statement: str, **names: object) -> float:
    timer = timeit.Timer(statement, timer=time.process_time, globals=names)
    microseconds = min(timer.repeat(ROUNDS, CALLS)) / CALLS * 1e6
    print(f"{label:<52}{microseconds:6.2f} us")
    return microseconds


def main() -> None:
    build = Path(sys.argv[1])
    # PyTorch answers more slowly about a subclass, so torch.Tensor itself takes the disguise.
    tensor_type: Any = torch.Tensor
    tensor_type.__dlpack_c_exchange_api__ = MockGpu(build).tensor_type().__dlpack_c_exchange_api__
    with tempfile.TemporaryDirectory() as folder:
        write_artifacts(build, Path(folder))
        axpy = flyc.load(Path(folder, "axpy.hsaco"))

    a, b, c, spare = (torch.zeros(5003) for _ in range(4))
    # Leaves the allocator out of the figure for an omitted output.
    tensor_type.new_empty = lambda self, *_, **__: spare
    usual = report("three PyTorch tensors and a scalar", "f(a, b, c, 2.5)", f=axpy, a=a, b=b, c=c)
    u, v, w = (torch.nn.Parameter(t, requires_grad=False) for t in (a, b, c))
    report("the same as nn.Parameters", "f(a, b, c, 2.5)", f=axpy, a=u, b=v, c=w)
    report("plain tensors, two by keyword", "f(a, b, c=c, alpha=2.5)", f=axpy, a=a, b=b, c=c)
    report("the output left out, less the allocator's time", "f(a, b, alpha=2.5)", f=axpy, a=a, b=b)
    x, y, z = (flyc.Device.open().empty([5003], "f32") for _ in range(3))
    report("three flyc.Arrays and a scalar", "f(x, y, z, 2.5)", f=axpy, x=x, y=y, z=z)
    gemm = flyc.kernel("gemm", split_k=1)
    p, q, r = (torch.zeros(256, 256, dtype=torch.bfloat16) for _ in "abc")
    gemm(p, q, r)
    report("the library's GEMM, selected by its sizes", "f(a, b, c)", f=gemm, a=p, b=q, c=r)
    one, out = torch.zeros(1), torch.zeros(1)
    report("torch.add on one CPU element, for scale", "f(x, x, out=y)", f=torch.add, x=one, y=out)
    if usual > BUDGET_MICROSECONDS:
        sys.exit(f"a launch is over its budget of {BUDGET_MICROSECONDS} us")


if __name__ == "__main__":
    main()
