"""What an arena asks of PyTorch: the caller's process group, device and stream."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import _tensors
from ._runtime import Device, Error


class Member:
    """This process in a `torch.distributed` group, by default that of all processes."""

    def __init__(self, group: Any = None) -> None:
        distributed = sys.modules.get("torch.distributed")
        if distributed is None or not distributed.is_initialized():
            raise Error("call torch.distributed.init_process_group before joining an arena")
        self._distributed = distributed
        self._group = group
        self.rank: int = distributed.get_rank(group)
        self.ranks: int = distributed.get_world_size(group)
        if self.rank < 0:
            raise Error("this process is not in the group, so it cannot join the group's arena")

    def all_gather(self, mine: bytes) -> list[bytes]:
        gathered = [b""] * self.ranks
        self._distributed.all_gather_object(gathered, mine, group=self._group)
        return gathered


def current_device() -> Device:
    """PyTorch's current GPU, or else the emulated device that host tensors run on."""
    cuda = sys.modules["torch"].cuda
    if os.environ.get("FLYC_EMULATE"):
        return Device.open()
    if cuda.is_available():
        return Device.open(cuda.current_device())
    return Device.emulate("gfx950")


def streams(device: Device, chosen: object) -> list[int]:
    """The handle of the chosen stream, or those of the streams that a call uses by default."""
    if chosen is not None:
        return [_tensors.stream_handle(chosen)]
    handles = [device.stream.handle]
    torch = sys.modules.get("torch")
    if torch is not None and not device.is_emulated and torch.cuda.is_initialized():
        handles.append(torch.cuda.current_stream(device.ordinal).cuda_stream)
    return handles
