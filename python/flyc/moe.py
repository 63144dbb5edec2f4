"""A mixture of experts on one GPU.

    weights, ids = flyc.topk_gating(logits, 8)
    out = flyc.fused_moe(x, w1, w2, weights, ids)

The work goes to the framework's current stream, and nothing is read back to the host.
"""

from __future__ import annotations

import sys
from typing import Any, Literal, NamedTuple

from ._kernel import library_kernel
from ._runtime import ArgumentError
from ._tensors import Tensor, dtype_name

__all__ = ["Routes", "SortedRoutes", "fused_moe", "moe_sort", "topk_gating"]

WeightLayout = Literal["canonical", "shuffled", "interleaved"]

_TYPES = {"bf16": "bf16", "f16": "f16", "f8e4m3": "fp8", "f8e4m3fnuz": "fp8", "i8": "int8"}
_PACKED_TYPES = ("mxfp4", "a8w4", "int4")
_FLOATS = ("f32", "bf16", "f16")


class Routes(NamedTuple):
    weights: Tensor
    ids: Tensor


class SortedRoutes(NamedTuple):
    ids: Tensor
    """(slot << 24) | token for each row, and (topk << 24) | M for padding."""
    weights: Tensor
    expert_ids: Tensor
    """One for each block of rows."""
    num_valid: Tensor
    """The rows in use, padding included, and then M."""


def _shape(what: str, tensor: Tensor, *axes: str) -> tuple[int, ...]:
    shape = getattr(tensor, "shape", None)
    if shape is None or len(shape) != len(axes) or 0 in shape[1:]:
        found = type(tensor).__name__ if shape is None else list(shape)
        raise ArgumentError(f"{what} must be [{', '.join(axes)}], but is {found}")
    return tuple(shape)


def _refuse_gradients(function: str, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        if getattr(tensor, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
            raise ArgumentError(
                f"{function}: {name} requires a gradient, but there is no backward pass; "
                "call it under torch.no_grad()"
            )


def _type_among(what: str, tensor: Tensor, *types: str) -> str:
    found = dtype_name(tensor.dtype)
    if found not in types:
        raise ArgumentError(f"{what} must be {' or '.join(types)}, but is {found}")
    return found


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def topk_gating(
    logits: Tensor,
    topk: int,
    *,
    renormalize: bool = True,
    arch: str | None = None,
    stream: object = None,
) -> Routes:
    """The `topk` largest of each row's softmax, as f32 weights and i32 ids.

    Ties go to the lower id. With `renormalize`, a token's weights add up to 1.
    """
    _, experts = _shape("topk_gating: logits", logits, "M", "E")
    _refuse_gradients("topk_gating", logits=logits)
    gating = library_kernel(
        "moe_gating",
        arch=arch,
        dtype=_type_among("topk_gating: logits", logits, *_FLOATS),
        E=experts,
        topk=topk,
        renormalize=renormalize,
    )
    ids, weights = gating(logits, stream=stream)
    return Routes(weights, ids)


def moe_sort(
    topk_weights: Tensor,
    topk_ids: Tensor,
    experts: int,
    *,
    block_rows: int = 32,
    expert_mask: Tensor | None = None,
    arch: str | None = None,
    stream: object = None,
) -> SortedRoutes:
    """The routes grouped by expert into blocks of rows, as AITER's kernels take them.

    `fused_moe` sorts by itself, so this is for other kernels.
    """
    _, topk = _shape("moe_sort: topk_ids", topk_ids, "M", "topk")
    _type_among("moe_sort: topk_ids", topk_ids, "i32")
    _refuse_gradients("moe_sort", topk_weights=topk_weights)
    sort = library_kernel(
        "moe_sort",
        arch=arch,
        E=experts,
        topk=topk,
        tile_m=block_rows,
        masked=expert_mask is not None,
    )
    return SortedRoutes(*sort(topk_ids, topk_weights, stream=stream, **_present(mask=expert_mask)))


def _settings_of_weights(w1: Tensor, w2: Tensor, hidden: int, dtype: str | None) -> dict[str, Any]:
    experts, rows1, stored_hidden = _shape("fused_moe: w1", w1, "E", "2I", "H")
    _, rows2, stored_width = _shape("fused_moe: w2", w2, "E", "H", "I")
    dtype = dtype or _TYPES.get(dtype_name(w1.dtype))
    if dtype is None:
        raise ArgumentError(
            f"fused_moe: w1 is {dtype_name(w1.dtype)}; it must be bf16, f16, fp8 or int8, or else "
            'packed, with dtype="mxfp4", "a8w4" or "int4"'
        )
    # A framework counts a packed row in bytes, but a flyc.Array counts its elements.
    packing = 2 if dtype in _PACKED_TYPES and 2 * stored_hidden == hidden else 1
    width = packing * stored_width
    if (packing * stored_hidden, rows2) != (hidden, hidden) or rows1 not in (width, 2 * width):
        raise ArgumentError(
            f"fused_moe: w1 must be [E, 2I, H] and w2 [E, H, I], where x gives H = {hidden}, "
            f"but they are {list(w1.shape)} and {list(w2.shape)}, with dtype={dtype}"
        )
    return {"dtype": dtype, "H": hidden, "I": width, "E": experts}


def _has_optional_scales(dtype: str, scale_w1: Tensor | None, scale_w2: Tensor | None) -> bool:
    is_quantized = dtype in ("fp8", "int8", *_PACKED_TYPES)
    given = (scale_w1 is not None) + (scale_w2 is not None)
    if given == 1 or (is_quantized and given == 0):
        raise ArgumentError(f"fused_moe: these {dtype} weights need both scale_w1 and scale_w2")
    return given == 2 and not is_quantized


def _settings_of_mask(mask: Tensor, held: int) -> dict[str, Any]:
    (experts,) = _shape("fused_moe: expert_mask", mask, "E")
    _type_among("fused_moe: expert_mask", mask, "i32")
    if not 1 <= held <= experts:
        raise ArgumentError(
            f"fused_moe: expert_mask has {experts} entries, one for each expert of the model, "
            f"so w1 must hold 1 to {experts} experts, but it holds {held}"
        )
    return {"E": experts, "local_experts": held}


def fused_moe(
    x: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    *,
    dtype: str | None = None,
    layout: WeightLayout = "canonical",
    scale_w1: Tensor | None = None,
    scale_w2: Tensor | None = None,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    expert_mask: Tensor | None = None,
    limit: float = 0.0,
    out: Tensor | None = None,
    stream: object = None,
    **params: Any,
) -> Tensor:
    """Each token's weighted sum of w2[e] @ (silu(gate) * up) over its experts e.

    x is [M, H], w1 is [E, 2I, H] with gate rows above up rows, and w2 is [E, H, I]. `dtype` follows
    from w1, except for packed weights: say "mxfp4", "a8w4" or "int4". `params` are the other
    parameters of the kernel "moe", such as `ending="reduce"`, and `arch`, `allow` and `strict`.
    """
    _, hidden = _shape("fused_moe: x", x, "M", "H")
    _, topk = _shape("fused_moe: topk_ids", topk_ids, "M", "topk")
    _shape("fused_moe: topk_weights", topk_weights, "M", "topk")
    if not limit >= 0:
        raise ArgumentError(f"fused_moe: limit must be 0 or more, but is {limit}")

    inferred = _settings_of_weights(w1, w2, hidden, dtype)
    inferred |= {
        "topk": topk,
        "ids_dtype": _type_among("fused_moe: topk_ids", topk_ids, "i32", "i64"),
        "weights_dtype": _type_among("fused_moe: topk_weights", topk_weights, *_FLOATS),
        "layout": layout,
        "bias1": bias1 is not None,
        "bias2": bias2 is not None,
        "clamp": limit > 0,
    }
    inferred["scaled"] = _has_optional_scales(inferred["dtype"], scale_w1, scale_w2)
    if expert_mask is not None:
        inferred |= _settings_of_mask(expert_mask, held=inferred["E"])
    if out is not None:
        inferred["out_dtype"] = _type_among("fused_moe: out", out, *_FLOATS)
    optional = _present(
        scale_w1=scale_w1,
        scale_w2=scale_w2,
        bias1=bias1,
        bias2=bias2,
        mask=expert_mask,
        limit=limit or None,
        out=out,
    )
    _refuse_gradients("fused_moe", x=x, w1=w1, w2=w2, topk_weights=topk_weights, **optional)
    moe = library_kernel("moe", **(inferred | params))
    return moe(x, topk_ids, topk_weights, w1, w2, stream=stream, **optional)
