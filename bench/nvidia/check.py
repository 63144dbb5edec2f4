"""Holds every kernel to PyTorch on the GPU, in each way of launching it.

    python bench/nvidia/check.py FOLDER [KERNEL...]
    compute-sanitizer --error-exitcode 1 python bench/nvidia/check.py FOLDER --sanitized

Each way gets fresh values in its first input and an output full of NaN, and every element is
compared. The figure is the worst error over its allowance, so at most 1 passes.
"""

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from cases import SMALL, Case
from problems import Tensor, make_problem

import flyc

Action = Callable[[], object]
"""A way takes a launch and what must precede it on the stream, and runs both."""


def plainly(refresh: Action, launch: Action) -> None:
    refresh()
    launch()


def on_side_stream(refresh: Action, launch: Action) -> None:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        # A launch that strays to another stream overtakes the refresh, and so fails.
        torch.cuda._sleep(20_000_000)
        refresh()
        launch()


def from_flyc_graph(refresh: Action, launch: Action) -> None:
    with flyc.Graph() as graph:
        launch()
    for _ in range(2):
        refresh()
        graph.replay()
    torch.cuda.synchronize()


def from_torch_graph(refresh: Action, launch: Action) -> None:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    for _ in range(2):
        refresh()
        graph.replay()
    torch.cuda.synchronize()


# flyc's capture comes first, so that it also has to load the code. In PyTorch's, that is refused.
WAYS = {
    "flyc graph": from_flyc_graph,
    "torch graph": from_torch_graph,
    "plain": plainly,
    "side stream": on_side_stream,
}


def errors_of(case: Case, folder: Path, ways: list[str]) -> list[float]:
    kernel, problem = flyc.load(case.artifact(folder)), make_problem(case)
    first: Tensor = next(iter(problem.inputs.values()))
    output = torch.empty(problem.reference().shape, dtype=problem.dtype, device="cuda")

    def refresh() -> None:
        first.normal_()
        output.fill_(math.nan)

    errors = []
    for way in ways:
        torch.cuda.synchronize()
        WAYS[way](refresh, lambda: kernel(**problem.inputs, **{problem.output: output}))
        torch.cuda.synchronize()
        errors.append(problem.error_of(output, problem.reference()))
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description="Holds every kernel to PyTorch on the GPU.")
    parser.add_argument("folder", type=Path, help="what prepare.py wrote")
    parser.add_argument("kernels", nargs="*", help="only these")
    parser.add_argument("--sanitized", action="store_true", help="for use in compute-sanitizer")
    options = parser.parse_args()
    if options.sanitized:
        # Within one of PyTorch's cached blocks, a stray access would go unseen.
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    ways = ["plain"] if options.sanitized else list(WAYS)

    print(torch.cuda.get_device_name())
    print("".join(f"{way:>12}" for way in ways))
    cases = [case for case in SMALL if case.kernel in (options.kernels or [case.kernel])]
    failures = 0
    for case in cases:
        errors = errors_of(case, options.folder, ways)
        failures += max(errors) > 1
        verdict = "FAIL" if max(errors) > 1 else "ok"
        print("".join(f"{error:12.2f}" for error in errors), f"{verdict:>5}", case.name, flush=True)
    print(f"{len(cases) - failures} of {len(cases)} cases pass")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
