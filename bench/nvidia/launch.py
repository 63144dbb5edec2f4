"""The host's cost of launching a small vector addition from Python, beside Triton's and PyTorch's.

    python bench/nvidia/launch.py FOLDER

A round is short enough never to fill the driver's queue. Each figure is the median round's.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import triton
from cases import LAUNCH
from triton_versions import vector_add

import flyc

CALLS = 500
ROUNDS = 60
TARGET = 0.4


def microseconds_per_call(launch: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        launch()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> int:
    add, n = flyc.load(LAUNCH.artifact(Path(sys.argv[1]))), LAUNCH.settings["n"]
    a, b, c = (torch.randn(n, device="cuda") for _ in range(3))
    grid = (triton.cdiv(n, 1024),)
    launches: dict[str, Callable[[], object]] = {
        "flyc": lambda: add(a, b, c),
        "Triton": lambda: vector_add[grid](a, b, c, n, 1024),
        "torch.add": lambda: torch.add(a, b, out=c),
    }
    for launch in launches.values():
        c.zero_()
        launch()
        torch.testing.assert_close(c, a + b)

    rounds = [[microseconds_per_call(each) for each in launches.values()] for _ in range(ROUNDS)]
    times = dict(zip(launches, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    print(torch.cuda.get_device_name())
    for name, microseconds in times.items():
        print(f"  {microseconds:6.2f} us  {name}")
    ratio = times["flyc"] / times["Triton"]
    verdict = "holds" if ratio <= TARGET else "is MISSED"
    print(f"  {ratio:.2f} times Triton's cost: the target of {TARGET} {verdict}")
    return 0 if ratio <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
