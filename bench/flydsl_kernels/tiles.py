"""What the kernels share: views, copies, and tiles in LDS."""

from collections.abc import Callable
from typing import Any

import flydsl.expr as fx

WAVE = 64
LOG2_E = 1.4426950408889634
# Keeps accumulators out of AGPRs; otherwise the loops fill with moves, or spill.
NO_AGPRS = {"llvm.passthrough": [["amdgpu-agpr-alloc", "0"]]}


def view(pointer: Any, shape: Any, stride: Any) -> Any:
    return fx.make_view(pointer, fx.make_layout(shape, stride))


def copy(source: Any, target: Any, bits: int = 128) -> None:
    fx.copy(fx.make_copy_atom(fx.UniversalCopy(bits), source.dtype), source, target)


def in_registers(values: Any, shape: Any) -> Any:
    registers = fx.make_rmem_tensor(shape, values.dtype)
    registers.store(values)
    return registers


def read(source: Any, bits: int = 128) -> Any:
    registers = fx.make_rmem_tensor(source.shape.unpack(), source.dtype)
    copy(source, registers, bits)
    return registers


def write(target: Any, values: Any, bits: int = 128) -> None:
    copy(in_registers(values.to(target.dtype), target.shape.unpack()), target, bits)


def hardware(instruction: Any, value: Any) -> Any:
    """The instruction itself, where `fx.exp2` and its kin would link ROCm's maths library."""
    return fx.Float32(instruction(fx.Float32.ir_type, value.ir_value()))


def exp2(values: Any) -> Any:
    return fx.Vector.from_elements([hardware(fx.rocdl.exp2, value) for value in values])


def shared_array(allocator: Any, dtype: Any, size: int) -> Any:
    return allocator.allocate(fx.Array[dtype, size, 16]).peek().ptr


class StagedTile:
    """Two stages in LDS for tiles of a row-major matrix, which direct-to-LDS loads fill.

    A row is made of runs, each one lane's load. Run `i` of a row lies at `i ^ swizzle(row)`, which
    keeps reads from bank conflicts. The swizzle must repeat every 16 rows.
    """

    def __init__(
        self,
        allocator: Any,
        matrix: Any,
        pitch: int,
        shape: tuple[int, int],
        swizzle: Callable[[Any], Any],
        bits: int = 128,
    ) -> None:
        rows, self.columns = shape
        self.size, self.run = rows * self.columns, bits // matrix.dtype.width
        self.swizzle = swizzle
        self.start = shared_array(allocator, matrix.dtype, 2 * self.size)
        self.atom = fx.make_copy_atom(fx.rocdl.cdna4.BufferLoadAsyncLDS(bits), matrix.dtype)

        # A wave's loads land side by side, so the swizzle is applied to where they come from.
        thread, threads = fx.thread_idx.x, fx.known_block_size()[0]
        runs = self.columns // self.run
        row = thread // runs
        column = (thread % runs ^ swizzle(row)) * self.run
        loads = self.size // (threads * self.run)
        self.source = view(
            fx.rocdl.make_buffer_ptr(matrix) + (row * pitch + column),
            (self.run, loads),
            (1, threads // runs * pitch),
        )
        wave = fx.Int32(fx.rocdl.readfirstlane(fx.Int32.ir_type, thread // WAVE))
        self.target = view(
            self.start + wave * (WAVE * self.run),
            (self.run, loads, 2),
            (1, threads * self.run, self.size),
        )

    def fetch(self, stage: int, offset: Any) -> None:
        """Starts to load the tile that begins `offset` elements into the matrix."""
        fx.copy(self.atom, self.source, self.target[None, None, stage], soffset=offset)

    def at(self, row: Any, column: Any) -> Any:
        """An element's address in the first stage. The second is `size` elements further on."""
        return self.start + (row * self.columns + (column ^ self.swizzle(row) * self.run))


def await_fetches() -> None:
    fx.rocdl.asyncmark()
    fx.rocdl.wait_asyncmark(0)
    fx.gpu.barrier()
