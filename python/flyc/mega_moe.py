"""A mixture of experts that is spread over several GPUs. On every rank:

    layer = flyc.MegaMoe.join(H=7168, I=3072, E=384, topk=6, max_tokens=512, dtype="a4w4")
    experts = layer.prepare_weights(w1, w2)  # this rank's own
    out = layer(x, ids, weights, *experts)

The settings are those that `flyc list mega_moe` shows. Expert e lives on rank e // (E // ranks).
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _distributed, _runtime, host
from ._kernel import library_kernel
from ._runtime import Arena, ArenaLayout, ArgumentError, Artifact, Device
from ._settings import as_settings
from ._tensors import Tensor, empty

__all__ = ["ExpertWeights", "Launch", "MegaMoe"]

Compiler = Callable[[dict[str, str], str], Artifact]
"""Gives the code for a bucket's parameters on a target."""


class ExpertWeights(NamedTuple):
    """One rank's experts in MXFP4, in the order that its target reads them."""

    w1: Tensor
    scale_w1: Tensor
    w2: Tensor
    scale_w2: Tensor


class Launch(NamedTuple):
    """One kernel of a call."""

    name: str
    blocks: int
    waves: int
    lds_bytes: int


def _jit(params: dict[str, Any], arch: str) -> Artifact:
    return library_kernel("mega_moe", **params).compile(arch)


class MegaMoe:
    """One rank of the layer. It serves every layer of its shape, as the weights come with the call.

    Calls are collective: every rank makes the same number of them, even with no tokens.
    """

    def __init__(self, arena: Arena, /, *, compiler: Compiler = _jit, **settings: Any) -> None:
        """The arena has the regions of `layout`, and began zeroed. Instances may share it if
        their calls follow each other on one stream.

        A `compiler` that loads ready artifacts lets a program do without flyc's own.
        """
        self.arena = arena
        self._rank = _runtime.MegaMoe(
            arena, as_settings({"ranks": arena.ranks} | settings), compiler
        )

    @staticmethod
    def layout(arch: str, /, *, ranks: int, **settings: Any) -> ArenaLayout:
        """The regions that the layer's arena must have."""
        return _runtime.MegaMoe.layout(arch, as_settings({"ranks": ranks} | settings))

    @classmethod
    def join(
        cls,
        group: Any = None,
        device: Device | None = None,
        *,
        cached: bool = False,
        compiler: Compiler = _jit,
        **settings: Any,
    ) -> MegaMoe:
        """One rank in each process of a `torch.distributed` group, as in `Arena.join`."""
        settings = {"ranks": _distributed.Member(group).ranks} | settings
        device = device or _distributed.current_device()
        arena = Arena.join(cls.layout(device.arch, **settings), group, device, cached=cached)
        return cls(arena, compiler=compiler, **settings)

    @classmethod
    def create(
        cls,
        devices: Sequence[Device],
        *,
        cached: bool = False,
        compiler: Compiler = _jit,
        **settings: Any,
    ) -> list[MegaMoe]:
        """One rank on each device, all in this process."""
        if not devices:
            raise ArgumentError("mega_moe: it needs at least one device")
        settings = {"ranks": len(devices)} | settings
        arenas = Arena.create(cls.layout(devices[0].arch, **settings), devices, cached=cached)
        return [cls(arena, compiler=compiler, **settings) for arena in arenas]

    @property
    def experts(self) -> range:
        """The ids of the experts that live on this rank."""
        count = self._rank.local_experts
        return range(self.arena.rank * count, (self.arena.rank + 1) * count)

    def prepare_weights(self, w1: Tensor, w2: Tensor) -> ExpertWeights:
        """Quantises and shuffles this rank's experts, which come as floats.

        w1 is [E / ranks, 2I, H], with gate rows above up rows, and w2 is [E / ranks, H, I].
        """
        count, hidden, width = len(self.experts), self._rank.hidden, self._rank.intermediate
        for name, given, shape in ("w1", w1, (2 * width, hidden)), ("w2", w2, (hidden, width)):
            found = list(given.shape) if hasattr(given, "shape") else type(given).__name__
            if found != [count, *shape]:
                raise ArgumentError(
                    f"mega_moe: {name} must be this rank's own {[count, *shape]}, but is {found}"
                )
        return self.shuffle_weights(
            *host.quantize_mx(w1, "f4e2m1"), *host.quantize_mx(w2, "f4e2m1")
        )

    def shuffle_weights(
        self, w1: Tensor, scale_w1: Tensor, w2: Tensor, scale_w2: Tensor
    ) -> ExpertWeights:
        """The same for experts that are MXFP4 already, as in a checkpoint."""
        arch = self.arena.device.arch
        return ExpertWeights(
            host.shuffle_weights(host.interleave_gate_up(w1, arch)),
            host.shuffle_scales(host.interleave_gate_up(scale_w1, arch), arch),
            host.shuffle_weights(w2),
            host.shuffle_scales(scale_w2, arch),
        )

    def prepare(self, tokens: int | None = None) -> None:
        """Compiles and loads the code for so many tokens, or for every count up to `max_tokens`.

        A call does that by itself, except inside `torch.cuda.graph`.
        """
        self._rank.prepare(tokens)

    def launches(self, tokens: int) -> list[Launch]:
        """What a call with so many tokens launches, in order."""
        return [Launch(*row) for row in self._rank.launches(tokens)]

    def __call__(
        self,
        x: Tensor,
        ids: Tensor,
        weights: Tensor,
        w1: Tensor,
        scale_w1: Tensor,
        w2: Tensor,
        scale_w2: Tensor,
        *,
        scale_x: Tensor | None = None,
        out: Tensor | None = None,
        stream: object = None,
    ) -> Tensor:
        """Each token's weighted sum over its experts, as bf16 [n, H].

        x is bf16 [n, H] or, if the layer is `prequantized`, MX values with `scale_x`. ids is i32
        and weights f32, both [n, topk]. With host tensors it runs on the emulator and returns when
        done, so each rank needs a process or a thread of its own.
        """
        if len(getattr(x, "shape", ())) != 2:
            raise ArgumentError("mega_moe: x must be a tensor with a row for each token")
        for name, given in ("x", x), ("weights", weights):
            if getattr(given, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
                raise ArgumentError(
                    f"mega_moe: {name} requires a gradient, but there is no backward pass; "
                    "call it under torch.no_grad()"
                )
        if out is None:
            out = empty(x, "bf16", (x.shape[0], self._rank.hidden))
        self._rank.launch(x, ids, weights, w1, scale_w1, w2, scale_w2, out, scale_x, stream=stream)
        return out

    def __repr__(self) -> str:
        return f"<flyc.MegaMoe: rank {self.arena.rank} of {self.arena.ranks}>"
