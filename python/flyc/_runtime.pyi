import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal

from typing_extensions import Self

version: str

class Error(Exception):
    """Every failure in flyc."""

class ArgumentError(Error, ValueError):
    """A call was refused for what it was given, and nothing was queued."""

class UsageError(Error, ValueError):
    """A kernel or a parameter does not exist, or a parameter's value has the wrong form."""

class Formula:
    """An integer expression over a call's sizes, such as `ceildiv(M, 128)`."""

    def __init__(self, text: str) -> None: ...
    @property
    def op(self) -> str:
        """Either "constant", "variable", or the operator or function as it is written."""
    @property
    def constant(self) -> int: ...
    @property
    def variable(self) -> str: ...
    @property
    def operands(self) -> list[Formula]: ...
    def evaluate(self, sizes: Mapping[str, int]) -> int: ...

class Parameter:
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Literal["in", "out", "inout", "workspace", "scalar"]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[Formula]:
        """In elements, four-bit ones too."""
    @property
    def alignment(self) -> int: ...
    @property
    def stride_multiple(self) -> int:
        """What the outer strides must be multiples of; 0 if the tensor must be dense."""

class Plan:
    """What an operation takes. It prints as a signature."""

    @property
    def name(self) -> str: ...
    @property
    def arch(self) -> str: ...
    @property
    def parameters(self) -> list[Parameter]: ...

class Artifact:
    """A compiled operation: a code object that carries its launch plan."""

    def __init__(self, data: bytes) -> None: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Artifact: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    @property
    def plan(self) -> Plan: ...
    def __bytes__(self) -> bytes: ...

class Device:
    """A GPU, real or emulated. Only programs with no tensor framework need to name one."""

    @staticmethod
    def open(index: int = 0) -> Device: ...
    @staticmethod
    def open_cuda(ordinal: int = 0) -> Device: ...
    @staticmethod
    def emulate(arch: str, index: int = 0) -> Device: ...
    @staticmethod
    def count() -> int: ...
    @property
    def arch(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def ordinal(self) -> int: ...
    @property
    def compute_units(self) -> int: ...
    @property
    def is_emulated(self) -> bool: ...
    @property
    def stream(self) -> Stream: ...
    def synchronize(self) -> None: ...
    def counters(self) -> dict[str, int]:
        """What an emulated device has counted since the last reset."""
    def reset_counters(self) -> None: ...
    def set_emulator_option(self, name: str, value: int) -> None: ...
    def empty(self, shape: Sequence[int], dtype: object) -> Array: ...
    def upload(self, tensor: Any, dtype: object = None) -> Array:
        """`dtype` says what a tensor of bytes holds."""

class Stream:
    def __init__(self, device: Device) -> None: ...
    @property
    def device(self) -> Device: ...
    @property
    def handle(self) -> int: ...
    def synchronize(self) -> None: ...

class Event:
    def __init__(self, device: Device) -> None: ...
    def record(self, stream: Stream) -> None: ...
    def block(self, stream: Stream) -> None:
        """Work queued on `stream` from now on runs after the recorded point."""
    def synchronize(self) -> None: ...
    def microseconds_since(self, start: Event) -> float: ...

class Array:
    """A dense tensor that flyc has allocated on a device."""

    @property
    def device(self) -> Device: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def download(self) -> Any:
        """Waits for the device, and gives a NumPy array."""
    def __dlpack__(self, **options: Any) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class ArenaLayout:
    """The named tensors of an arena, and where each lies."""

    def __init__(self) -> None: ...
    def add(
        self, name: str, shape: Sequence[int], dtype: object, *, offset: int | None = None
    ) -> Self:
        """With no offset, the region goes after the others, at a multiple of 256 bytes."""
    def offset(self, name: str) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def names(self) -> list[str]: ...

class Arena:
    """One rank's view of memory that every rank has at the same offsets, and that all can reach.

    Keep it until every rank's kernels have finished with it.
    """

    @staticmethod
    def create(
        layout: ArenaLayout, devices: Sequence[Device], *, cached: bool = False
    ) -> list[Arena]:
        """One rank on each device, all in this process. The memory is zeroed."""
    @staticmethod
    def join(
        layout: ArenaLayout,
        group: Any = None,
        device: Device | None = None,
        *,
        cached: bool = False,
    ) -> Arena:
        """One rank in each process of a `torch.distributed` group. All call it together.

        The device is by default PyTorch's current GPU or, with none, an emulated one.
        """
    @staticmethod
    def join_with(
        layout: ArenaLayout,
        all_gather: Callable[[bytes], Iterable[bytes]],
        rank: int,
        ranks: int,
        device: Device,
        *,
        cached: bool = False,
    ) -> Arena:
        """As `join`, through any all-gather, such as mpi4py's `comm.allgather`."""
    @staticmethod
    def adopt(layout: ArenaLayout, bases: Sequence[int], rank: int, device: Device) -> Arena:
        """Memory that you have mapped and zeroed, and keep alive; `bases` has each rank's start."""
    @staticmethod
    def adopt_window(layout: ArenaLayout, window: int, ranks: int, device: Device) -> Arena:
        """The same, from the `handle` of a mori window."""
    @property
    def device(self) -> Device: ...
    @property
    def rank(self) -> int: ...
    @property
    def ranks(self) -> int: ...
    @property
    def layout(self) -> ArenaLayout:
        """A copy."""
    @property
    def peers(self) -> Array:
        """Where each rank's part starts, as u64[ranks]."""
    def address(self, peer: int, region: str) -> int: ...
    def region(self, name: str) -> Array:
        """This rank's part of a region, with no copy."""
    def synchronize(self, stream: object = None, *, timeout: float = 300) -> None:
        """Waits, but raises an Error if another rank's process ends or `timeout` seconds pass.

        With no stream, it waits for the device's own and for PyTorch's current one.
        """

class Graph:
    """Records the kernel calls of a `with` block, runs none, and keeps their tensors alive."""

    def __init__(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def replay(self, stream: object = None) -> None:
        """Runs the calls, on the stream that the first of them would use now."""

class Launcher:
    def __init__(self, host_arch: str, selectors: Sequence[str]) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class HostArray:
    def __init__(self, tensor: Any, dtype: str | None = None) -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    def copy_to(self, tensor: Any) -> None: ...

class MxLayout: ...

def mx_layout_for(arch: str, /) -> MxLayout: ...
def shuffle_weights(weights: HostArray, /) -> HostArray: ...
def unshuffle_weights(shuffled: HostArray, /) -> HostArray: ...
def pack_int4(values: HostArray, /) -> HostArray: ...
def unpack_int4(packed: HostArray, /) -> HostArray: ...
def shuffle_scales(scales: HostArray, layout: MxLayout, row_multiple: int, /) -> HostArray: ...
def unshuffle_scales(
    shuffled: HostArray, layout: MxLayout, rows: int, blocks: int, /
) -> HostArray: ...
def interleave_gate_up(matrix: HostArray, layout: MxLayout, /) -> HostArray: ...
def separate_gate_up(interleaved: HostArray, layout: MxLayout, /) -> HostArray: ...
def quantize_rows(x: HostArray, dtype: str, /) -> tuple[HostArray, HostArray]: ...
def quantize_mx(
    x: HostArray, dtype: str, rule: str, least_amax: float, /
) -> tuple[HostArray, HostArray]: ...
def dequantize(values: HostArray, scales: HostArray, dtype: str, /) -> HostArray: ...
