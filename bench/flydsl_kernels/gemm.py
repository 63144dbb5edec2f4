"""c = a @ b.T for row-major operands of bf16, fp8 or MXFP4. N and K are compiled in.

The operands move as 32-bit words, whatever their type, and a step takes 128 bytes of each row.
"""

# mypy: disable-error-code="untyped-decorator"

from dataclasses import dataclass
from typing import Any

import flydsl.compiler as flydsl
import flydsl.expr as fx

from .tiles import NO_AGPRS, WAVE, StagedTile, await_fetches, copy, in_registers, read, view, write

STEP_WORDS = 32
STEP_SCALE_WORDS = 2


@dataclass(frozen=True)
class Format:
    element: Any
    instruction: Any
    depth: int  # Of the 16x16 instruction.
    scaled: bool = False  # Whether each 32 elements have an E8M0 scale.


FORMATS = {
    "bf16": Format(fx.BFloat16, fx.rocdl.MFMA, 32),
    "fp8": Format(fx.Float8E4M3FN, fx.rocdl.cdna4.MFMAScale, 128),
    "mxfp4": Format(fx.Float4E2M1FN, fx.rocdl.cdna4.MFMAScale, 128, scaled=True),
}


class Operand:
    """The rows of a or b that one workgroup stages, and the part of them that this wave takes."""

    def __init__(
        self,
        allocator: Any,
        form: Format,
        pointers: tuple[Any, Any],
        steps: int,
        tile: int,
        block: Any,
        wave: Any,
        waves: int,
    ) -> None:
        def staged(matrix: Any, words: int, swizzle: Any, bits: int) -> StagedTile:
            pitch = steps * words
            rows = matrix + block * (tile * pitch)
            return StagedTile(allocator, rows, pitch, (tile, words), swizzle, bits)

        data, scales = pointers
        self.data = staged(data, STEP_WORDS, lambda row: row // 2 % 8, 128)
        self.scales = staged(scales, STEP_SCALE_WORDS, lambda row: 0, 32) if form.scaled else None
        self.form, self.atoms = form, tile // waves // 16
        self.top = wave * (tile // waves)
        self.row, self.group = self.top + fx.thread_idx.x % 16, fx.thread_idx.x % WAVE // 16
        self.halves = [self.data.at(self.row, 16 * half + 4 * self.group) for half in range(2)]

    def fetch(self, stage: int, step: Any) -> None:
        for tile in filter(None, (self.data, self.scales)):
            tile.fetch(stage, step * tile.columns)

    def fragments(self, stage: int) -> list[Any]:
        """This lane's words and any scales, each as (value, row of instructions, step in K)."""
        words = self.form.depth * self.form.element.width // 128
        runs = fx.make_rmem_tensor((4, 2, self.atoms), fx.Int32)
        for half, start in enumerate(self.halves):
            source = view(start + stage * self.data.size, (4, self.atoms), (1, 16 * STEP_WORDS))
            copy(source, runs[None, half, None])
        # fp8 takes both runs at once. That reorders K, but alike for a and b.
        data = view(runs.iter, (words, self.atoms, 8 // words), (1, 8, words))
        if self.scales is None:
            return [data]
        start = self.scales.at(self.row, 0) + stage * self.scales.size
        packed = read(view(start, (2, self.atoms), (1, 16 * STEP_SCALE_WORDS)), 64).load()
        shift = 8 * self.group  # The instruction takes a word's low byte.
        lowered = fx.Vector.from_elements([word >> shift for word in packed])
        scales = in_registers(lowered, (2, self.atoms))
        return [data, view(scales.iter, (1, self.atoms, 2), (0, 2, 1))]


@flydsl.kernel
def gemm_kernel(
    a: fx.Pointer,
    b: fx.Pointer,
    a_scales: fx.Pointer,
    b_scales: fx.Pointer,
    c: fx.Pointer,
    dtype: fx.Constexpr[str],
    n: fx.Constexpr[int],
    k: fx.Constexpr[int],
    tile: fx.Constexpr[int],
) -> None:
    form, allocator = FORMATS[dtype], fx.SharedAllocator()
    steps = k * form.element.width // (32 * STEP_WORDS)
    wave, waves = fx.thread_idx.x // WAVE, fx.known_block_size()[0] // WAVE
    row, column = fx.block_idx.x, fx.block_idx.y
    left = Operand(allocator, form, (a, a_scales), steps, tile, row, wave % 2, 2)
    right = Operand(allocator, form, (b, b_scales), steps, tile, column, wave // 2, waves // 2)
    mma = fx.make_mma_atom(form.instruction(16, 16, form.depth, form.element))
    # The product is transposed, so that a lane's four sums lie side by side in c.
    shape = (4, right.atoms, left.atoms)
    sums = fx.make_rmem_tensor(shape, fx.Float32)
    sums.fill(0)

    def fetch(stage: int, step: Any) -> None:
        left.fetch(stage, step)
        right.fetch(stage, step)

    def advance(stage: int, next_step: Any) -> None:
        await_fetches()
        fetch(1 - stage, next_step)
        fx.gemm(mma, sums, right.fragments(stage), left.fragments(stage), sums)
        fx.rocdl.sched_barrier(0)  # Or LLVM mixes the two steps, and MXFP4 spills.

    fetch(0, fx.Int32(0))
    for step in range(0, steps, 2):
        advance(0, fx.Int32(step) + 1)
        advance(1, (fx.Int32(step) + 2) % steps)
    await_fetches()

    corner = c + ((row * tile + left.row) * n + column * tile + right.top + 4 * right.group)
    write(view(corner, shape, (1, 16, 16 * n)), sums.load(), 64)


@flydsl.jit
def gemm(
    a: fx.Pointer,
    b: fx.Pointer,
    a_scales: fx.Pointer,
    b_scales: fx.Pointer,
    c: fx.Pointer,
    m: fx.Int32,
    dtype: fx.Constexpr[str],
    n: fx.Constexpr[int],
    k: fx.Constexpr[int],
    tile: fx.Constexpr[int],
    waves: fx.Constexpr[int],
) -> None:
    """K holds an even number of steps. Only MXFP4 reads the scales."""
    gemm_kernel(a, b, a_scales, b_scales, c, dtype, n, k, tile, value_attrs=NO_AGPRS).launch(
        grid=(m // tile, n // tile, 1), block=(waves * WAVE, 1, 1)
    )
