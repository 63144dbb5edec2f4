"""Ordinary Triton kernels: the peers that triton_peer.py compiles."""

# Triton reads a kernel's annotations as its own types.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def vadd(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(out + i, tl.load(x + i, live) + tl.load(y + i, live), live)


@triton.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):
    tl.assume(cols > 0)
    start = tl.program_id(0) * cols
    j = tl.arange(0, BLOCK)
    live = j < cols
    row = tl.load(x + start + j, live, other=float("-inf")).to(tl.float32)
    e = tl.exp2((row - tl.max(row, 0)) * 1.4426950408889634)
    tl.store(out + start + j, (e * (1.0 / tl.sum(e, 0))).to(out.dtype.element_ty), live)


@triton.jit
def rmsnorm(x, weight, out, cols, eps, BLOCK: tl.constexpr):
    tl.assume(cols > 0)
    start = tl.program_id(0) * cols
    j = tl.arange(0, BLOCK)
    live = j < cols
    row = tl.load(x + start + j, live, other=0.0).to(tl.float32)
    gain = tl.load(weight + j, live, other=0.0).to(tl.float32)
    inv_rms = tl.rsqrt(tl.sum(row * row, 0) / cols + eps)
    tl.store(out + start + j, (row * inv_rms * gain).to(out.dtype.element_ty), live)


@triton.jit
def output_tile(M, N, BM: tl.constexpr, BN: tl.constexpr, BAND: tl.constexpr):
    """Rows and columns of this program's tile; walks bands of BAND tile rows for L2 reuse."""
    per_band = BAND * (N // BN)
    top = tl.program_id(0) // per_band * BAND
    within = tl.program_id(0) % per_band
    height = tl.minimum(M // BM - top, BAND)
    tile_m = top + within % height
    tile_n = within // height
    tl.assume(tile_m >= 0)
    tl.assume(tile_n >= 0)
    return tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)


@triton.jit
def gemm(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    tl.assume(M > 0)
    tl.assume(N > 0)
    tl.assume(K > 0)
    m, n = output_tile(M, N, BM, BN, 4)
    k = tl.arange(0, BK)
    pa = a + (m[:, None] * K + k[None, :])
    pb = b + (n[None, :] * K + k[:, None])
    acc = tl.zeros((BM, BN), tl.float32)
    steps = K // BK
    tl.assume(steps > 1)
    for _ in range(steps):
        acc = tl.dot(tl.load(pa), tl.load(pb), acc)
        pa += BK
        pb += BK
    tl.store(c + (m[:, None] * N + n[None, :]), acc.to(c.dtype.element_ty))


@triton.jit
def gemm_mxfp4(
    a, b, a_scale, b_scale, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    tl.assume(M > 0)
    tl.assume(N > 0)
    tl.assume(K > 0)
    m, n = output_tile(M, N, BM, BN, 4)
    byte = tl.arange(0, BK // 2)
    group = tl.arange(0, BK // 32)
    steps = K // BK
    tl.assume(steps > 1)
    # Row pitches as multiples of the tile, so that Triton can see their alignment.
    pa = a + (m[:, None] * (steps * (BK // 2)) + byte[None, :])
    pb = b + (n[None, :] * (steps * (BK // 2)) + byte[:, None])
    psa = a_scale + (m[:, None] * (steps * (BK // 32)) + group[None, :])
    psb = b_scale + (n[:, None] * (steps * (BK // 32)) + group[None, :])
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(steps):
        acc = tl.dot_scaled(
            tl.load(pa), tl.load(psa), "e2m1", tl.load(pb), tl.load(psb), "e2m1", acc
        )
        pa += BK // 2
        pb += BK // 2
        psa += BK // 32
        psb += BK // 32
    tl.store(c + (m[:, None] * N + n[None, :]), acc.to(c.dtype.element_ty))


@triton.jit
def attend(
    acc,
    peak,
    total,
    queries,
    rows,
    k,
    v,
    first,
    last,
    scale2,
    BN: tl.constexpr,
    D: tl.constexpr,
    MASKED: tl.constexpr,
):
    """Folds keys [first, last) into the running softmax, in base 2."""
    j = tl.arange(0, BN)
    d = tl.arange(0, D)
    for at in range(first, last, BN):
        s = tl.dot(queries, tl.load(k + at * D + (j[None, :] * D + d[:, None])))
        if MASKED:
            s = tl.where(at + j[None, :] <= rows[:, None], s, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(s, 1) * scale2)
        p = tl.exp2(s * scale2 - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, 1)
        values = tl.load(v + at * D + (j[:, None] * D + d[None, :]))
        acc = tl.dot(p.to(values.dtype), values, acc * decay[:, None])
        peak = new_peak
    return acc, peak, total


@triton.jit
def attn_causal(q, k, v, out, S, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    tl.assume(S > 0)
    top = (S // BM - 1 - tl.program_id(0)) * BM  # longest rows first
    tl.assume(top >= 0)
    head = tl.program_id(1) * S * D
    rows = top + tl.arange(0, BM)
    tile = head + rows[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + tile)
    scale2 = scale * 1.4426950408889634
    acc = tl.zeros((BM, D), tl.float32)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc, peak, total = attend(
        acc, peak, total, queries, rows, k + head, v + head, 0, top, scale2, BN, D, False
    )
    acc, peak, total = attend(
        acc, peak, total, queries, rows, k + head, v + head, top, top + BM, scale2, BN, D, True
    )
    tl.store(out + tile, (acc * (1.0 / total)[:, None]).to(out.dtype.element_ty))
