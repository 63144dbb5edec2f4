"""Times contenders on the device, by replaying graphs so that the host's costs stay out."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

Contender = Callable[[int], object]
"""Queues one call. It is told which call of a series this is, so that it can rotate its inputs."""
Candidate = TypeVar("Candidate", bound=Contender)


def _capture(contender: Contender, calls: int) -> Any:
    contender(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(calls):
            contender(call)
    return graph


def race(
    contenders: dict[str, Contender], calls: int, rounds: int = 31, replays: int = 1
) -> dict[str, float]:
    """The median microseconds of a call. They take turns, each of `replays` series of calls."""
    graphs = {name: _capture(contender, calls) for name, contender in contenders.items()}
    events: dict[str, list[Any]] = {name: [] for name in graphs}
    for _ in range(rounds + 1):
        for name, graph in graphs.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(replays):
                graph.replay()
            end.record()
            events[name].append((start, end))
    torch.cuda.synchronize()
    scale = 1e3 / (calls * replays)
    return {
        name: statistics.median(start.elapsed_time(end) for start, end in pairs[1:]) * scale
        for name, pairs in events.items()
    }


def fastest(candidates: Sequence[Candidate], calls: int) -> Candidate:
    times = race({str(index): each for index, each in enumerate(candidates)}, calls, rounds=5)
    return candidates[int(min(times, key=times.__getitem__))]
