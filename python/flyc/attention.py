"""Flash attention, forward, with the tensors and arguments of the flash-attn package.

    o = flyc.flash_attn_func(q, k, v, causal=True)

The work goes to the framework's current stream, and nothing is read back to the host.
"""

from __future__ import annotations

import sys
from typing import Any

from . import _tensors
from ._kernel import library_kernel
from ._runtime import ArgumentError, Array
from ._tensors import Tensor

_TYPES = {"bf16": "bf16", "f16": "f16", "f8e4m3": "fp8"}
_ROW_ALIGNMENT = 16
_PAGE_SIZES = range(64, 65536 + 1, 64)
# The kernel takes a scale of 0 to mean the default. This one weighs all keys alike too.
_NO_SCALE = 1e-30

# The arguments of flash-attn that the kernel lacks, and the values that ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "dropout_p": (0,),
    "window_size": ((-1, -1), [-1, -1]),
    "softcap": (0,),
    "alibi_slopes": (),
    "return_attn_probs": (False,),
    "k": (),
    "v": (),
    "rotary_cos": (),
    "rotary_sin": (),
    "cache_batch_idx": (),
    "cache_leftpad": (),
    "num_splits": (0, 1),
}


def _refuse_unsupported(**given: object) -> None:
    for name, value in given.items():
        if value is not None and not any(value == neutral for neutral in _UNSUPPORTED[name]):
            raise ArgumentError(f"attention: {name} is not supported")


def _require_shape(name: str, tensor: Tensor, *shapes: str) -> None:
    ranks = [shape.count(",") + 1 for shape in shapes]
    if not hasattr(tensor, "shape") or len(tensor.shape) not in ranks:
        found = list(tensor.shape) if hasattr(tensor, "shape") else type(tensor).__name__
        raise ArgumentError(f"attention: {name} must be {' or '.join(shapes)}, but is {found}")


def _in_aligned_rows(tensor: Tensor) -> Tensor:
    """The tensor itself, or a copy if its axes are out of order or its rows are misaligned."""
    if _tensors.is_torch(tensor):
        size, address = tensor.element_size(), tensor.data_ptr()
        strides = [stride * size for stride in tensor.stride()]
    elif hasattr(tensor, "__array_interface__"):
        size, address, strides = tensor.itemsize, tensor.ctypes.data, list(tensor.strides)
    else:
        return tensor
    fits, span = address % _ROW_ALIGNMENT == 0 and strides[-1] == size, tensor.shape[-1] * size
    for extent, stride in zip(tensor.shape[-2::-1], strides[-2::-1], strict=True):
        if extent > 1:
            fits &= stride >= span and stride % _ROW_ALIGNMENT == 0
            span += stride * (extent - 1)
    if fits:
        return tensor
    copy = _tensors.empty(tensor, _tensors.dtype_name(tensor.dtype), tensor.shape)
    copy[...] = tensor
    return copy


def _cache_params(k: Tensor, v: Tensor) -> dict[str, Any]:
    _require_shape("a paged k", k, "[pages, page, Hkv, D]", "[pages, Hkv, D / x, page, x]")
    _require_shape("a paged v", v, "[pages, page, Hkv, D]", "[pages, Hkv, page / x, D, x]")
    if len(k.shape) == 4:
        return {"paged": "linear", "page_size": k.shape[1]}
    return {"paged": "vectorized", "page_size": k.shape[3]}


def _tables(
    q: Tensor, k: Tensor, page_size: int, block_table: Tensor | None, lengths: Tensor | int | None
) -> dict[str, Tensor]:
    """Makes what was left out, for PyTorch. With no table, each sequence's cache is one page."""
    if block_table is None:
        _require_shape("with no block_table, k_cache", k, "[B, Sk, Hkv, D]")
        if k.shape[0] != q.shape[0] or k.shape[1] not in _PAGE_SIZES:
            raise ArgumentError(
                f"attention: with no block_table, k_cache must be [B, Sk, Hkv, D] with "
                f"B = {q.shape[0]} and Sk a multiple of 64 up to 65536, but is {list(k.shape)}"
            )
        if _tensors.is_torch(q):
            torch = sys.modules["torch"]
            block_table = torch.arange(len(q), dtype=torch.int32, device=q.device)[:, None]
    _require_shape("block_table", block_table, "[B, max_pages]")
    assert block_table is not None
    if (lengths is None or isinstance(lengths, int)) and _tensors.is_torch(block_table):
        capacity = block_table.shape[1] * page_size
        if lengths is not None and not 0 <= lengths <= capacity:
            raise ArgumentError(
                f"attention: cache_seqlens is {lengths}, but a sequence holds 0 to {capacity} keys"
            )
        lengths = block_table.new_full((len(q),), capacity if lengths is None else lengths)
    _require_shape("cache_seqlens", lengths, "[B]")
    return {"block_table": block_table, "seqlens_k": lengths}


def _descales(dtype: str, *given: Tensor | None) -> dict[str, Tensor]:
    if dtype != "fp8":
        if any(tensor is not None for tensor in given):
            raise ArgumentError(f"attention: descales are for fp8, but q is {dtype}")
        return {}
    descales = {}
    for name, tensor in zip("qkv", given, strict=True):
        if tensor is None or not hasattr(tensor, "shape") or set(tensor.shape) - {1}:
            raise ArgumentError(
                f"attention: fp8 needs {name}_descale, an f32 tensor of one element"
            )
        descales[f"descale_{name}"] = tensor if isinstance(tensor, Array) else tensor.reshape(1)
    return descales


def _kernel_scale(scale: float | None) -> float:
    if scale is None:
        return 0.0
    return _NO_SCALE if abs(scale) < _NO_SCALE else float(scale)


def _attend(
    arguments: dict[str, Any],
    scale: float | None,
    descales: tuple[Tensor | None, ...],
    out: Tensor | None,
    **params: Any,
) -> Any:
    q = arguments["q"]
    dtype = _TYPES.get(_tensors.dtype_name(q.dtype))
    if dtype is None:
        raise ArgumentError(f"attention: q is {q.dtype}, but must be bf16, f16 or float8_e4m3fn")
    for name in "qkv":
        tensor = arguments[name]
        if getattr(tensor, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
            raise ArgumentError(
                f"attention: {name} requires a gradient, but there is no backward pass; "
                "call it under torch.no_grad()"
            )
        arguments[name] = _in_aligned_rows(tensor)
    arguments |= _descales(dtype, *descales)
    if out is not None:
        arguments["o"] = out
    attention = library_kernel("attention", dtype=dtype, D=q.shape[-1], **params)
    return attention(**arguments, scale=_kernel_scale(scale))


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    return_lse: bool = False,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    out: Tensor | None = None,
    **options: Any,
) -> Any:
    """softmax(softmax_scale * q k^T) v, for q [B, Sq, H, D] and k and v [B, Sk, Hkv, D].

    With `return_lse` the result is (o, lse), with lse f32 [B, H, Sq]. fp8 inputs need the three
    descales, and give bf16. `options` are `arch`, `allow`, `strict` and ones like `tile_q`.
    The result is always deterministic.
    """
    _refuse_unsupported(
        dropout_p=dropout_p,
        window_size=window_size,
        softcap=softcap,
        alibi_slopes=alibi_slopes,
        return_attn_probs=return_attn_probs,
    )
    _require_shape("q", q, "[B, Sq, H, D]")
    for name, tensor in (("k", k), ("v", v)):
        _require_shape(name, tensor, "[B, Sk, Hkv, D]")
    params = {"causal": bool(causal), "lse": bool(return_lse), **options}
    descales = (q_descale, k_descale, v_descale)
    return _attend({"q": q, "k": k, "v": v}, softmax_scale, descales, out, **params)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int | None = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    seqused_k: Tensor | None = None,
    return_lse: bool = False,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    out: Tensor | None = None,
    **options: Any,
) -> Any:
    """The same for sequences that lie end to end: q [total_q, H, D], k and v [total_k, Hkv, D].

    The `cu_seqlens` are int32 [B + 1]. No sequence may have more than `max_seqlen_q` queries, and
    lse is [B, H, max_seqlen_q]. With a `block_table`, k and v are a paged cache, and `seqused_k`
    may give the lengths in place of `cu_seqlens_k`. `max_seqlen_k` is not needed.
    """
    _refuse_unsupported(
        dropout_p=dropout_p,
        window_size=window_size,
        softcap=softcap,
        alibi_slopes=alibi_slopes,
        return_attn_probs=return_attn_probs,
    )
    _require_shape("q", q, "[total_q, H, D]")
    _require_shape("cu_seqlens_q", cu_seqlens_q, "[B + 1]")
    most_queries = int(max_seqlen_q)
    if most_queries < 0:
        raise ArgumentError(f"attention: max_seqlen_q is {most_queries}, which is negative")
    if seqused_k is None:
        _require_shape("cu_seqlens_k", cu_seqlens_k, "[B + 1]")
    arguments = {"q": q, "k": k, "v": v, "cu_seqlens_q": cu_seqlens_q, "Sq": most_queries}
    params = {"varlen": True, "causal": bool(causal), "lse": bool(return_lse), **options}
    if block_table is not None:
        if seqused_k is None and cu_seqlens_k is not None:
            seqused_k = cu_seqlens_k[1:] - cu_seqlens_k[:-1]
        arguments |= {"block_table": block_table, "seqlens_k": seqused_k}
        params |= _cache_params(k, v)
    elif seqused_k is not None:
        raise ArgumentError("attention: seqused_k is not supported without a block_table")
    else:
        for name, tensor in (("k", k), ("v", v)):
            _require_shape(name, tensor, "[total_k, Hkv, D]")
        arguments |= {"cu_seqlens_k": cu_seqlens_k, "B": cu_seqlens_q.shape[0] - 1}
    return _attend(arguments, softmax_scale, (q_descale, k_descale, v_descale), out, **params)


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: Tensor | int | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    out: Tensor | None = None,
    **options: Any,
) -> Any:
    """The same for q [B, Sq, H, D] against a cache, which it only reads.

    `block_table` is int32 [B, max_pages], and `cache_seqlens` int32 [B]. A cache is linear,
    [pages, page, Hkv, D], or vectorised: k [pages, Hkv, D / x, page, x] and
    v [pages, Hkv, page / x, D, x], with x elements in 16 bytes. A page is a multiple of 64 keys.

    With PyTorch, `cache_seqlens` may be one int, or None for full caches; and with no
    `block_table` the cache is [B, Sk, Hkv, D], with one page for each sequence.
    """
    _refuse_unsupported(
        k=k,
        v=v,
        rotary_cos=rotary_cos,
        rotary_sin=rotary_sin,
        cache_batch_idx=cache_batch_idx,
        cache_leftpad=cache_leftpad,
        window_size=window_size,
        softcap=softcap,
        alibi_slopes=alibi_slopes,
        num_splits=num_splits,
    )
    _require_shape("q", q, "[B, Sq, H, D]")
    params = {
        "causal": bool(causal),
        "lse": bool(return_softmax_lse),
        **_cache_params(k_cache, v_cache),
    }
    arguments = {"q": q, "k": k_cache, "v": v_cache}
    arguments |= _tables(q, k_cache, params["page_size"], block_table, cache_seqlens)
    descales = (q_descale, k_descale, v_descale)
    return _attend(arguments, softmax_scale, descales, out, **params | options)
