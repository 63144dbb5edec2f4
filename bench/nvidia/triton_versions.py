"""The Triton peers. Each is tuned on the GPU, at the shape that it is timed at."""

# Triton reads a kernel's annotations as its own types.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import itertools
from collections.abc import Sequence
from functools import partial

import triton
import triton.language as tl
from problems import Problem, Tensor
from timing import Contender, fastest
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def vector_add(a, b, c, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(c + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


@triton.jit
def softmax(x, y, n, BLOCK: tl.constexpr):
    start, j = tl.program_id(0) * n, tl.arange(0, BLOCK)
    row = tl.load(x + start + j, j < n, other=float("-inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + start + j, powers * (1.0 / tl.sum(powers, 0)), j < n)


@triton.jit
def rmsnorm(x, weight, epsilon, y, n, BLOCK: tl.constexpr):
    start, j = tl.program_id(0) * n, tl.arange(0, BLOCK)
    row = tl.load(x + start + j, j < n, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row, 0) / n + epsilon)
    tl.store(y + start + j, row * scale * tl.load(weight + j, j < n), j < n)


@triton.jit
def layernorm(x, weight, bias, epsilon, y, n, BLOCK: tl.constexpr):
    start, j = tl.program_id(0) * n, tl.arange(0, BLOCK)
    row = tl.load(x + start + j, j < n, other=0.0).to(tl.float32)
    centred = tl.where(j < n, row - tl.sum(row, 0) / n, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / n + epsilon)
    result = centred * scale * tl.load(weight + j, j < n) + tl.load(bias + j, j < n)
    tl.store(y + start + j, result, j < n)


@triton.jit
def moe_gate_up(
    x,
    w1,
    ids,
    hidden,
    H: tl.constexpr,
    WIDTH: tl.constexpr,
    TOPK: tl.constexpr,
    ROWS: tl.constexpr,
    OVERLAP: tl.constexpr,
):
    if OVERLAP:
        gdc_launch_dependents()
    route = tl.program_id(1)
    rows, j = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, H)
    gates = w1 + tl.load(ids + route).to(tl.int64) * (2 * WIDTH * H) + (rows[:, None] * H + j)
    token = tl.load(x + route // TOPK * H + j[None, :]).to(tl.float32)
    gate = tl.sum(tl.load(gates) * token, 1)
    up = tl.sum(tl.load(gates + WIDTH * H) * token, 1)
    tl.store(hidden + route * WIDTH + rows, gate * tl.sigmoid(gate) * up)


@triton.jit
def moe_down(
    hidden,
    w2,
    ids,
    weights,
    out,
    H: tl.constexpr,
    WIDTH: tl.constexpr,
    TOPK: tl.constexpr,
    ROWS: tl.constexpr,
    OVERLAP: tl.constexpr,
):
    if OVERLAP:
        gdc_wait()
    token = tl.program_id(1)
    rows, j = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    sums = tl.zeros((ROWS, WIDTH), tl.float32)
    for slot in tl.static_range(TOPK):
        route = token * TOPK + slot
        expert = w2 + tl.load(ids + route).to(tl.int64) * (H * WIDTH)
        scaled = tl.load(hidden + route * WIDTH + j[None, :]) * tl.load(weights + route)
        sums += tl.load(expert + (rows[:, None] * WIDTH + j)) * scaled
    tl.store(out + token * H + rows, tl.sum(sums, 1))


def tuned_rows(name: str, problem: Problem, y: Tensor, calls: int) -> Contender:
    kernel = {"softmax": softmax, "rmsnorm": rmsnorm, "layernorm": layernorm}[name]
    rows, n = y.shape

    def launch(warps: int, _: int) -> None:
        kernel[rows,](*problem.inputs.values(), y, n, triton.next_power_of_2(n), num_warps=warps)

    return fastest([partial(launch, warps) for warps in (4, 8, 16, 32)], calls)


def tuned_moe(problem: Problem, routings: Sequence[Tensor], out: Tensor) -> dict[str, Contender]:
    """The same two kernels as flyc's direct path. Call i is routed by `routings[i]`."""
    x, w1, w2, weights = (problem.inputs[name] for name in ("x", "w1", "w2", "weights"))
    (tokens, topk), (_, length, width) = weights.shape, w2.shape
    hidden = x.new_zeros(tokens * topk, width)
    sizes = (length, width, topk)

    def gate_up(rows: int, warps: int, call: int, overlap: bool = False) -> None:
        moe_gate_up[width // rows, tokens * topk](
            x, w1, routings[call], hidden, *sizes, rows, overlap, num_warps=warps
        )

    def down(rows: int, warps: int, call: int, overlap: bool = False) -> None:
        tensors = (hidden, w2, routings[call], weights, out)
        moe_down[length // rows, tokens](
            *tensors, *sizes, rows, overlap, num_warps=warps, launch_pdl=overlap
        )

    tilings = list(itertools.product((1, 2, 4, 8), (2, 4, 8)))
    first, second = (
        fastest([partial(stage, *tiling) for tiling in tilings], len(routings))
        for stage in (gate_up, down)
    )

    def both(overlap: bool, call: int) -> None:
        first(call, overlap)
        second(call, overlap)

    return {"Triton": partial(both, False), "Triton, overlapped": partial(both, True)}
