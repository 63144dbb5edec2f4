"""Random inputs for each kernel, and what PyTorch makes of them in f32."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from cases import Case
from torch.nn import functional

import flyc

Tensor = Any
EPSILON = 1e-5
DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}


@dataclass
class Problem:
    inputs: dict[str, Any]
    """By the names of the kernel's parameters."""
    output: str
    dtype: Any
    reference: Callable[[], Tensor]
    """The output in f32, from the inputs as they are now."""
    slack: float
    """The error allowed besides the output's rounding, as a share of its row's RMS."""
    plain: dict[str, Tensor] = field(default_factory=dict)
    """The inputs that the kernel takes shuffled, as PyTorch takes them."""

    def error_of(self, actual: Tensor, expected: Tensor) -> float:
        """The worst element's error over its allowance: at most 1 passes, and NaN does not."""
        limits = torch.finfo(self.dtype)
        rounding = limits.eps / 2 * expected.abs().clamp_min(limits.smallest_normal)
        rms = expected.square().mean(-1, keepdim=True).sqrt()
        allowance = rounding + self.slack * rms + 1e-37
        shares = (actual.float() - expected).abs() / allowance
        return float(shares.nan_to_num(math.inf, math.inf).max())


def _random(dtype: Any, *shape: int, scale: float = 1.0) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype).mul_(scale)


def _vector_add(_: Any, n: int) -> Problem:
    a, b = _random(torch.float32, n), _random(torch.float32, n)
    return Problem({"a": a, "b": b}, "c", torch.float32, lambda: a + b, 0)


def _softmax(dtype: Any, M: int, N: int) -> Problem:
    x = _random(dtype, M, N, scale=2)
    return Problem({"x": x}, "y", dtype, lambda: x.float().softmax(-1), 2e-4)


def _rmsnorm(dtype: Any, M: int, N: int) -> Problem:
    x, weight = _random(dtype, M, N), _random(dtype, N)

    def reference() -> Tensor:
        return functional.rms_norm(x.float(), [N], weight.float(), EPSILON)

    return Problem({"x": x, "weight": weight, "epsilon": EPSILON}, "y", dtype, reference, 2e-5)


def _layernorm(dtype: Any, M: int, N: int) -> Problem:
    x, weight, bias = _random(dtype, M, N).add_(1), _random(dtype, N), _random(dtype, N)

    def reference() -> Tensor:
        return functional.layer_norm(x.float(), [N], weight.float(), bias.float(), EPSILON)

    inputs = {"x": x, "weight": weight, "bias": bias, "epsilon": EPSILON}
    return Problem(inputs, "y", dtype, reference, 2e-5)


def _gemm(dtype: Any, M: int, N: int, K: int, **options: Any) -> Problem:
    a, w = _random(dtype, M, K), _random(dtype, N, K, scale=K**-0.5)
    inputs = {"a": a, "b": flyc.host.shuffle_weights(w) if options.get("preshuffled", True) else w}
    if options.get("bias"):
        inputs["bias"] = _random(torch.bfloat16, N)

    def reference() -> Tensor:
        sums = a.float() @ w.float().T + inputs.get("bias", 0)
        return functional.silu(sums) if options.get("activation") == "silu" else sums

    return Problem(inputs, "c", torch.bfloat16, reference, 2e-4, {"b": w})


def _attention(
    dtype: Any, B: int, H: int, Hkv: int, Sq: int, Sk: int, D: int, causal: bool
) -> Problem:
    q = _random(dtype, B, Sq, H, D)
    k, v = _random(dtype, B, Sk, Hkv, D), _random(dtype, B, Sk, Hkv, D)

    def reference() -> Tensor:
        keys, values = (x.float().repeat_interleave(H // Hkv, 2) for x in (k, v))
        scores = torch.einsum("bihd,bjhd->bhij", q.float(), keys) / math.sqrt(D)
        if causal:
            visible = torch.ones(Sq, Sk, dtype=torch.bool, device="cuda").tril(Sk - Sq)
            scores.masked_fill_(~visible, -math.inf)
        # A query that sees no key gives zeros.
        return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1).nan_to_num(0), values)

    # The probabilities are rounded to the inputs' type.
    slack = 3 * torch.finfo(dtype).eps
    return Problem({"q": q, "k": k, "v": v, "scale": D**-0.5}, "o", dtype, reference, slack)


def _moe(dtype: Any, M: int, H: int, I: int, E: int, topk: int, **options: Any) -> Problem:  # noqa: E741
    x = _random(dtype, M, H)
    w1, w2 = _random(dtype, E, 2 * I, H, scale=H**-0.5), _random(dtype, E, H, I, scale=I**-0.5)
    weights, ids = torch.randn(M, E, device="cuda").softmax(-1).topk(topk)
    ids = ids.int()

    def reference() -> Tensor:
        gate, up = torch.einsum("tsih,th->tsi", w1[ids].float(), x.float()).chunk(2, -1)
        hidden = (functional.silu(gate) * up).to(dtype).float()
        return torch.einsum("tshi,tsi,ts->th", w2[ids].float(), hidden, weights)

    # A hidden value may round the other way. The general path also rounds each route's result.
    slack = torch.finfo(dtype).eps * (0.5 if options["path"] == "direct" else 4)
    inputs = {"x": x, "w1": w1, "w2": w2, "ids": ids, "weights": weights}
    if options.get("layout") == "shuffled":
        inputs |= {name: flyc.host.shuffle_weights(inputs[name]) for name in ("w1", "w2")}
    return Problem(inputs, "out", dtype, reference, slack)


_MAKERS: dict[str, Callable[..., Problem]] = {
    "vector_add": _vector_add,
    "softmax": _softmax,
    "rmsnorm": _rmsnorm,
    "layernorm": _layernorm,
    "gemm": _gemm,
    "attention": _attention,
    "moe": _moe,
}


def make_problem(case: Case) -> Problem:
    settings = dict(case.settings)
    return _MAKERS[case.kernel](DTYPES[settings.pop("dtype", "bf16")], **settings)
