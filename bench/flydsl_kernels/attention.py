"""Causal flash attention over bf16 [heads, length, 128] tensors.

Both products are transposed, so that a lane keeps one query's scores, and they are already in the
order that the second product takes. That lane and the one 32 further on share the query's keys.
"""

# mypy: disable-error-code="untyped-decorator"

import math
from typing import Any

import flydsl.compiler as flydsl
import flydsl.expr as fx

from .tiles import (
    LOG2_E,
    NO_AGPRS,
    WAVE,
    StagedTile,
    await_fetches,
    copy,
    exp2,
    hardware,
    in_registers,
    read,
    view,
    write,
)

D = 128
QUERIES = 256
KEYS = 64
WAVES = QUERIES // 32
# A lane's fragments for the 32x32x16 instruction.
SCORES = (16, KEYS // 32, 1)
WEIGHTS = (8, 1, KEYS // 16)
OUTPUT = (16, D // 32, 1)


def read_keys(keys: StagedTile, stage: int, lane: Any) -> Any:
    fragment = fx.make_rmem_tensor((8, KEYS // 32, D // 16), fx.BFloat16)
    for step in range(D // 16):
        start = keys.at(lane % 32, 16 * step + 8 * (lane // 32)) + stage * keys.size
        copy(view(start, (8, KEYS // 32), (1, 32 * D)), fragment[None, None, step])
    return fragment


def read_values(values: StagedTile, stage: int, lane: Any) -> Any:
    """Each 16 lanes read 4 keys by 16 columns, and receive them transposed."""
    transposing = fx.make_copy_atom(fx.rocdl.cdna4.LDSReadTrans16_64b(), fx.BFloat16)
    key, column = 4 * (lane // 32) + lane % 16 // 4, (lane & 16) + 4 * (lane % 4)
    runs = fx.make_rmem_tensor((4, KEYS // 8, D // 32), fx.BFloat16)
    for part in range(D // 32):
        start = values.at(key, 32 * part + column) + stage * values.size
        fx.copy(transposing, view(start, (4, KEYS // 8), (1, 8 * D)), runs[None, None, part])
    return view(runs.iter, (8, D // 32, KEYS // 16), (1, KEYS // 2, 8))


def hide_later_keys(scores: Any, last: Any) -> Any:
    """`last` is the last key to keep, counted from this lane's first."""
    keys = [8 * (i // 4) + i % 4 for i in range(scores.numel)]
    kept = [(last >= key).select(scores[i], fx.Float32(-math.inf)) for i, key in enumerate(keys)]
    return fx.Vector.from_elements(kept)


@flydsl.kernel
def attention_kernel(
    q: fx.Pointer,
    k: fx.Pointer,
    v: fx.Pointer,
    out: fx.Pointer,
    length: fx.Int32,
    scale: fx.Float32,
) -> None:
    lane, allocator = fx.thread_idx.x % WAVE, fx.SharedAllocator()
    half = lane // 32
    top = length - (fx.block_idx.x + 1) * QUERIES  # The longest rows go first.
    query = top + fx.thread_idx.x // WAVE * 32 + lane % 32
    head = fx.block_idx.y * length * D
    keys = StagedTile(allocator, k + head, D, (KEYS, D), lambda row: row % 16)
    values = StagedTile(allocator, v + head, D, (KEYS, D), lambda row: row % 4 * 4)
    queries = read(view(q + (head + query * D + 8 * half), (8, 1, D // 16), (1, 0, 16)))
    mma = fx.make_mma_atom(fx.rocdl.MFMA(32, 32, 16, fx.BFloat16))
    scale2 = scale * LOG2_E
    sums = fx.make_rmem_tensor(OUTPUT, fx.Float32)
    sums.fill(0)

    def fetch(stage: Any, first: Any) -> None:
        keys.fetch(stage, first * D)
        values.fetch(stage, first * D)

    def attend(first: Any, peak: Any, total: Any, masked: bool) -> tuple[Any, Any]:
        """Folds a tile of keys into the running softmax, in base 2."""
        stage = first // KEYS % 2
        await_fetches()
        fetch(1 - stage, fx.min(first + KEYS, length - KEYS))
        products = fx.make_rmem_tensor(SCORES, fx.Float32)
        products.fill(0)
        fx.gemm(mma, products, read_keys(keys, stage, lane), queries, products)
        scores = products.load().reshape(math.prod(SCORES))
        if fx.const_expr(masked):
            scores = hide_later_keys(scores, query - first - 4 * half)

        highest = scores.reduce("max")
        highest = highest.maximumf(fx.gpu.shuffle_xor(highest, 32, WAVE))
        new_peak = peak.maximumf(highest * scale2)
        powers = exp2(scores * scale2 - new_peak)
        decay = hardware(fx.rocdl.exp2, peak - new_peak)
        sums.store(sums.load() * decay)
        weights = in_registers(powers.to(fx.BFloat16), WEIGHTS)
        fx.gemm(mma, sums, read_values(values, stage, lane), weights, sums)
        return new_peak, total * decay + powers.reduce("add")

    peak, total = fx.Float32(-math.inf), fx.Float32(0)
    fetch(0, fx.Int32(0))
    for first in range(0, top, KEYS):
        peak, total = attend(fx.Int32(first), peak, total, masked=False)
    for first in range(top, top + QUERIES, KEYS):
        peak, total = attend(fx.Int32(first), peak, total, masked=True)
    await_fetches()

    total = total + fx.gpu.shuffle_xor(total, 32, WAVE)
    row = view(out + (head + query * D + 4 * half), (4, D // 8), (1, 8))
    write(row, sums.load() * (1.0 / total), 64)


@flydsl.jit
def attention(
    q: fx.Pointer,
    k: fx.Pointer,
    v: fx.Pointer,
    out: fx.Pointer,
    length: fx.Int32,
    scale: fx.Float32,
    heads: fx.Int32,
) -> None:
    attention_kernel(q, k, v, out, length, scale, value_attrs=NO_AGPRS).launch(
        grid=(length // QUERIES, heads, 1), block=(WAVES * WAVE, 1, 1)
    )
