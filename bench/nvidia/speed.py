"""Times the kernels on the GPU beside their peers, and says whether each target holds.

    python bench/nvidia/speed.py FOLDER [KERNEL...]

flyc's and Triton's results are checked against PyTorch before they are timed. Any artifact in
FOLDER named CASE.LABEL.hsaco joins the race as one more configuration.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import triton
import triton_versions
from cases import ROW_KERNELS, TIMED, Case
from problems import EPSILON, Problem, Tensor, make_problem
from timing import Contender, fastest, race
from torch.nn import functional

import flyc

CALLS = 4
LONG_TURN = 100


@dataclass
class Contest:
    peers: dict[str, Contender]
    targets: dict[str, float]
    """By peer: the share of its speed that flyc is to reach."""
    bytes: float = 0
    flops: float = 0
    rotation: list[dict[str, Tensor]] | None = None
    """The inputs that each call of a series replaces. The first call's are the problem's own."""
    is_power_bound: bool = False


def row_contest(case: Case, problem: Problem, y: Tensor) -> Contest:
    x, weight, bias = (problem.inputs.get(name) for name in ("x", "weight", "bias"))
    in_torch: dict[str, Contender] = {
        "softmax": lambda _: functional.softmax(x, -1),
        "rmsnorm": lambda _: functional.rms_norm(x, y.shape[1:], weight, EPSILON),
        "layernorm": lambda _: functional.layer_norm(x, y.shape[1:], weight, bias, EPSILON),
    }
    # In a graph, copy_ goes to a copy engine, which may be slower than a kernel.
    copies: list[Contender] = [lambda _: y.copy_(x), lambda _: torch.neg(x, out=y)]
    peers = {
        "Triton": triton_versions.tuned_rows(case.kernel, problem, y, CALLS),
        "PyTorch": in_torch[case.kernel],
        "copy": fastest(copies, CALLS),
    }
    return Contest(peers, {"copy": 0.9, "Triton": 1}, bytes=2 * y.nbytes)


def moe_contest(case: Case, problem: Problem, out: Tensor) -> Contest:
    """A series goes once through all the experts, so no weight is still in the cache."""
    ids, w1, w2 = (problem.inputs[name] for name in ("ids", "w1", "w2"))
    order = torch.randperm(len(w1), dtype=ids.dtype, device="cuda")
    routings = [part.view_as(ids) for part in order.split(ids.numel()) if len(part) == ids.numel()]
    ids.copy_(routings[0])
    peers = triton_versions.tuned_moe(problem, routings, out)
    return Contest(
        peers,
        dict.fromkeys(peers, 1),
        bytes=ids.numel() * (w1[0].nbytes + w2[0].nbytes),
        rotation=[{"ids": routing} for routing in routings],
    )


def gemm_contest(case: Case, problem: Problem, c: Tensor) -> Contest:
    a = problem.inputs["a"]
    plain = [problem.plain["b"].clone() for _ in range(CALLS)]
    return Contest(
        {"cuBLAS": lambda call: torch.mm(a, plain[call].T, out=c)},
        {"cuBLAS": 0.95 if len(a) <= 16 else 0.55},
        bytes=a.nbytes + plain[0].nbytes + c.nbytes,
        flops=2 * c.numel() * a.shape[1],
        rotation=[{"b": problem.inputs["b"].clone()} for _ in range(CALLS)],
        is_power_bound=len(a) > 16,
    )


def attention_contest(case: Case, problem: Problem, o: Tensor) -> Contest:
    q, k, v = (problem.inputs[name].transpose(1, 2) for name in "qkv")
    return Contest(
        {"PyTorch": lambda _: functional.scaled_dot_product_attention(q, k, v, is_causal=True)},
        {},
        flops=2 * o.numel() * case.settings["Sk"],
    )


CONTESTS: dict[str, Callable[[Case, Problem, Tensor], Contest]] = {
    **dict.fromkeys(ROW_KERNELS, row_contest),
    "moe": moe_contest,
    "gemm": gemm_contest,
    "attention": attention_contest,
}


def report(times: dict[str, float], contest: Contest) -> bool:
    """Prints the times, and says whether every target holds."""
    for name, microseconds in sorted(times.items(), key=lambda item: item[1]):
        amounts = {"TB/s": contest.bytes, "TFLOP/s": contest.flops}
        rates = [f"{n / microseconds / 1e6:8.3f} {unit}" for unit, n in amounts.items() if n]
        print(f"  {microseconds:9.2f} us", *rates, f" {name}")
    shares = {peer: times[peer] / times["flyc"] for peer in contest.targets}
    for peer, target in contest.targets.items():
        verdict = "holds" if shares[peer] >= target else "is MISSED"
        print(f"  {shares[peer]:.2%} of the speed of {peer}: the target of {target:.0%} {verdict}")
    return all(shares[peer] >= target for peer, target in contest.targets.items())


def run_case(case: Case, folder: Path) -> bool:
    print(case.name)
    problem = make_problem(case)
    output = problem.reference().to(problem.dtype).contiguous()
    contest = CONTESTS[case.kernel](case, problem, output)
    rotation = contest.rotation or [{}] * CALLS

    def contender(path: Path) -> Contender:
        kernel: Any = flyc.load(path)
        return lambda call: kernel(**problem.inputs | rotation[call] | {problem.output: output})

    ours = {"flyc": contender(case.artifact(folder))}
    for path in sorted(folder.glob(f"{case.name}.*.hsaco")):
        ours[f"flyc {path.stem.removeprefix(f'{case.name}.')}"] = contender(path)

    expected, contenders, passed = problem.reference(), ours | contest.peers, True
    for name in [name for name in contenders if name.startswith(("flyc", "Triton"))]:
        output.fill_(math.nan)
        contenders[name](0)
        if (error := problem.error_of(output, expected)) > 1:
            print(f"  {name} is WRONG, by {error:.2f} times the allowance")
            passed = False

    passed &= report(race(contenders, len(rotation)), contest)
    if contest.is_power_bound:
        # In short turns all share one power budget. In long ones each settles at its own clock.
        print(f"  in turns of {LONG_TURN * CALLS} calls:")
        passed &= report(race(contenders, CALLS, rounds=5, replays=LONG_TURN), contest)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description="Times the kernels beside their peers.")
    parser.add_argument("folder", type=Path, help="what prepare.py wrote")
    parser.add_argument("kernels", nargs="*", help="only these")
    options = parser.parse_args()
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}"
    )
    cases = [case for case in TIMED if case.kernel in (options.kernels or [case.kernel])]
    results = [run_case(case, options.folder) for case in cases]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
