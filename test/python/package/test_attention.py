"""Attention through its Python functions, against PyTorch's in f64."""

import itertools
import os
import re
from pathlib import Path

import pytest
import torch

import flyc

pytestmark = pytest.mark.usefixtures("compiler")

BF16, F16, FP8 = torch.bfloat16, torch.float16, torch.float8_e4m3fn
TARGETS = ("gfx942", "gfx950", "gfx1201", "gfx1250")
# The most error in an output, the least cosine of a row, and the most error in an LSE.
LIMITS = {BF16: (1e-2, 0.99, 8e-3), F16: (1e-2, 0.99, 4e-3), FP8: (5e-2, 0.98, 8e-3)}

# Each pipeline on each target that runs it. The tiles are those of a long sequence.
KERNELS = [{"arch": arch, "pipeline": "general"} for arch in TARGETS]
DUAL_WAVE = {"arch": "gfx950", "pipeline": "dual_wave"}
KERNELS.append(DUAL_WAVE)
# Other tests take D = 128 in both types. FLYC_ATTENTION_EVERY=1 takes every pair here.
SIZES_AND_TYPES = [(64, F16), (192, BF16), (256, BF16)]
if os.environ.get("FLYC_ATTENTION_EVERY") == "1":
    SIZES_AND_TYPES = list(itertools.product((64, 128, 192, 256), (BF16, F16)))
each_kernel = pytest.mark.parametrize("how", KERNELS, ids=lambda how: "-".join(how.values()))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)


def uniform(*shape, dtype=BF16):
    return (torch.rand(shape) * 2 - 1).to(dtype)


def inputs(batch, queries, keys, heads=1, kv_heads=1, size=128, dtype=BF16):
    k, v = (uniform(batch, keys, kv_heads, size, dtype=dtype) for _ in "kv")
    return uniform(batch, queries, heads, size, dtype=dtype), k, v


def expected(q, k, v, causal, scale=None):
    """For one sequence: o [Sq, H, D] and lse [H, Sq]."""
    q, k, v = (x.double().transpose(0, 1) for x in (q, k, v))
    k, v = (x.repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    sees = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool)
    if causal:
        sees = sees.tril(k.shape[1] - q.shape[1])
    # The scale goes into q, since PyTorch takes a square root of its own.
    o = torch.nn.functional.scaled_dot_product_attention(q * scale, k, v, sees, scale=1.0)
    lse = (q @ k.mT * scale).masked_fill(~sees, -torch.inf).logsumexp(-1)
    return o.masked_fill(~sees.any(-1, keepdim=True), 0).transpose(0, 1), lse


def assert_matches(o, lse, wanted, dtype=BF16):
    most_error, least_cosine, most_lse_error = LIMITS[dtype]
    wanted_o, wanted_lse = wanted
    is_empty = wanted_lse == -torch.inf
    assert torch.equal(lse == -torch.inf, is_empty)
    assert ((lse - wanted_lse)[~is_empty].abs() < most_lse_error).all()
    assert ((o.double() - wanted_o).abs() < most_error).all()
    assert (o[is_empty.T] == 0).all()
    assert (torch.cosine_similarity(o.double(), wanted_o, -1)[~is_empty.T] > least_cosine).all()


def check_dense(q, k, v, causal, scale=None, **how):
    out = torch.full(q.shape, torch.nan, dtype=BF16 if q.dtype == FP8 else q.dtype)
    wide = [x.double() for x in (q, k, v)]
    if q.dtype == FP8:
        descales = (0.75, 1.25, 0.875)
        how |= {f"{x}_descale": torch.tensor(d) for x, d in zip("qkv", descales, strict=True)}
        wide = [x * d for x, d in zip(wide, descales, strict=True)]
    o, lse = flyc.flash_attn_func(q, k, v, 0.0, scale, causal, return_lse=True, out=out, **how)
    assert o is out
    for b in range(len(q)):
        assert_matches(o[b], lse[b], expected(*(x[b] for x in wide), causal, scale), q.dtype)
    return o, lse


LENGTHS = [(n, n) for n in (1, 7, 30, 63, 64, 65, 127, 129, 255, 256, 257)]
LENGTHS += [(1, 513), (30, 511), (193, 320), (257, 7), (513, 65), (64, 1), (5, 0)]


@each_kernel
@pytest.mark.parametrize("causal", [False, True])
def test_lengths_on_both_sides_of_every_tile(how, causal):
    tile_q = 256 if how["arch"].startswith("gfx9") else 128
    for queries, keys in LENGTHS:
        check_dense(*inputs(1, queries, keys), causal, tile_q=tile_q, **how)


@each_kernel
@pytest.mark.parametrize(("size", "dtype"), SIZES_AND_TYPES, ids=str)
def test_head_sizes_with_grouped_queries(how, size, dtype):
    check_dense(*inputs(2, 70, 200, 4, 2, size, dtype), causal=dtype == BF16, **how)


@pytest.mark.parametrize("pipeline", ["general", "dual_wave"])
@pytest.mark.parametrize("size", [64, 128, 192, 256])
def test_fp8(pipeline, size):
    how = {"arch": "gfx950", "pipeline": pipeline}
    for queries, keys in ((1, 1), (7, 30), (257, 65), (130, 513)):
        check_dense(*inputs(1, queries, keys, 2, 1, size, FP8), causal=size != 192, **how)


def with_late_large_scores(dtype):
    """Some rows, not all, meet a far greater score in a late tile, and then again."""
    q, k, v = inputs(1, 200, 450, dtype=torch.float32)
    for row, key, gain in ((3, 130, 3), (3, 420, 6), (150, 290, 9), (199, 449, 40), (90, 200, 1)):
        k[0, key] = q[0, row] * gain
    return [x.to(dtype) for x in (q, k, v)]


@each_kernel
@pytest.mark.parametrize("lazy_rescale", [True, False])
def test_a_late_large_score_forces_a_rescale(how, lazy_rescale):
    check_dense(*with_late_large_scores(F16), False, lazy_rescale=lazy_rescale, **how)


def test_a_late_large_score_in_fp8():
    check_dense(*with_late_large_scores(FP8), False, **DUAL_WAVE)


def test_fp8_keeps_the_small_weights_beside_a_large_one():
    q, k, v = (x.float() for x in inputs(1, 1, 1500))
    q[:], k[:], k[0, 0], v[0, 0], v[0, 1:] = 1, 0, 0.75, -1, 1
    check_dense(*(x.to(FP8) for x in (q, k, v)), False, **DUAL_WAVE)


@each_kernel
@pytest.mark.parametrize("scale", [0.3, -0.2, 0.0, 1e-60])
def test_any_scale(how, scale):
    check_dense(*inputs(1, 70, 100), True, scale, **how)


@each_kernel
def test_a_nan_reaches_only_its_row(how):
    q, k, v = inputs(1, 70, 100)
    q[0, 5, 0, 9] = torch.nan
    o, _ = flyc.flash_attn_func(q, k, v, causal=True, return_lse=True, **how)
    assert o[0, 5].isnan().all() and o.isnan().sum() == 128


def test_a_nan_for_a_scale_reaches_every_row():
    options = {"causal": True, "return_lse": True, **DUAL_WAVE}
    o, lse = flyc.flash_attn_func(*inputs(1, 70, 100), softmax_scale=torch.nan, **options)
    assert o.isnan().all() and lse.isnan().all()


@pytest.mark.parametrize("pipeline", ["general", "dual_wave"])
@pytest.mark.parametrize(("dtype", "limit"), [(BF16, 7e8), (F16, 9e7), (FP8, 1e7)], ids=str)
def test_a_huge_score_is_right_or_nan(pipeline, dtype, limit):
    """Each row has one score, so its output is V. Past the limit its weight can round to 0."""
    q, k, v = inputs(1, 256, 1, dtype=torch.float32)
    q[:], k[:] = 0, 1
    sizes = torch.logspace(-8, 7, 128, base=2)
    q[0, :, 0, 0] = torch.cat([sizes, -sizes])
    q, k, v = (x.to(dtype) for x in (q, k, v))
    how = {"arch": "gfx950", "pipeline": pipeline}
    if dtype == FP8:
        how |= {f"{name}_descale": torch.ones(1) for name in "qkv"}
    o, lse = flyc.flash_attn_func(q, k, v, softmax_scale=limit, return_lse=True, **how)
    o, lse, scores = o[0, :, 0].float(), lse[0, 0], q[0, :, 0, 0].float() * limit
    is_nan = o.isnan().all(-1)
    assert is_nan.any() and not is_nan[scores.abs() <= limit].any()
    assert torch.equal(lse.isnan(), is_nan)
    # The weight is rounded to the inputs' type, and so is the output.
    assert torch.allclose(o[~is_nan], v[0, 0].float(), rtol=torch.finfo(dtype).eps, atol=1e-6)
    torch.testing.assert_close(lse[~is_nan], scores[~is_nan])


def test_neither_a_repeat_nor_a_switch_changes_a_bit():
    q, k, v = inputs(1, 300, 260, 8, 2, 64)
    first = check_dense(q, k, v, True, **DUAL_WAVE)
    for switch in ({}, {"stagger": False}, {"priority": False}, {"order": "by_head"}):
        again = flyc.flash_attn_func(q, k, v, causal=True, return_lse=True, **DUAL_WAVE, **switch)
        assert all(map(torch.equal, first, again)), switch


def starts(lengths):
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)


def assert_sequences_match(o, lse, q, queries, ks, vs, causal):
    for b, (rows, mine) in enumerate(zip(q.split(queries), o.split(queries), strict=True)):
        assert_matches(mine, lse[b, :, : len(rows)], expected(rows, ks[b], vs[b], causal), q.dtype)


@each_kernel
@pytest.mark.parametrize("causal", [False, True])
def test_varlen_with_empty_sequences(how, causal):
    queries, keys = [30, 0, 257, 7, 0, 65, 1], [64, 9, 100, 0, 0, 300, 1]
    q, k, v = (x[0] for x in inputs(1, sum(queries), sum(keys), 2, 1, 64))
    o, lse = flyc.flash_attn_varlen_func(
        q, k, v, starts(queries), starts(keys), 257, 300, causal=causal, return_lse=True, **how
    )
    assert_sequences_match(o, lse, q, queries, k.split(keys), v.split(keys), causal)


def test_varlen_in_fp8():
    queries, keys = [30, 0, 270], [64, 9, 200]
    q, k, v = (x[0] for x in inputs(1, sum(queries), sum(keys), size=192, dtype=FP8))
    ones = {f"{name}_descale": torch.ones(1) for name in "qkv"}
    o, lse = flyc.flash_attn_varlen_func(
        q, k, v, starts(queries), starts(keys), 270, 200, return_lse=True, arch="gfx950", **ones
    )
    assert_sequences_match(o, lse, q, queries, k.split(keys), v.split(keys), False)


def paged(ks, vs, layout, page, run=8):
    """Caches with the pages in random order, NaN wherever no key is, and their table."""
    most = max(-(-len(k) // page) for k in ks)
    table = torch.randperm(len(ks) * most, dtype=torch.int32).reshape(len(ks), most)
    caches = []
    for rows in (ks, vs):
        cache = rows[0].new_full((table.numel(), page, *rows[0].shape[1:]), torch.nan)
        for b, sequence in enumerate(rows):
            places = torch.arange(len(sequence))
            cache[table[b, places // page], places % page] = sequence
        caches.append(cache)
    k, v = caches
    for b, sequence in enumerate(ks):
        table[b, -(-len(sequence) // page) :] = -1
    if layout == "vectorized":
        k = k.unflatten(3, (-1, run)).permute(0, 2, 3, 1, 4).contiguous()
        v = v.unflatten(1, (-1, run)).permute(0, 3, 1, 4, 2).contiguous()
    return k, v, table


@each_kernel
@pytest.mark.parametrize(("layout", "size"), [("linear", 128), ("vectorized", 192)])
def test_a_paged_cache(how, layout, size):
    keys = [333, 0, 64, 5]
    ks, vs = ([uniform(n, 2, size) for n in keys] for _ in "kv")
    k, v, table = paged(ks, vs, layout, 64)
    q, lengths = uniform(4, 7, 4, size), torch.tensor(keys, dtype=torch.int32)
    o, lse = flyc.flash_attn_with_kvcache(
        q,
        k,
        v,
        cache_seqlens=lengths,
        block_table=table,
        causal=True,
        return_softmax_lse=True,
        **how,
    )
    assert_sequences_match(o.flatten(0, 1), lse, q.flatten(0, 1), [7] * 4, ks, vs, True)


@pytest.mark.parametrize(
    ("layout", "size", "pipeline"),
    [("linear", 64, "dual_wave"), ("linear", 192, "dual_wave"), ("vectorized", 128, "general")],
)
def test_a_paged_cache_in_fp8(layout, size, pipeline):
    keys = [200, 0, 21]
    ks, vs = ([uniform(n, 1, size, dtype=FP8).float() for n in keys] for _ in "kv")
    *caches, table = paged(ks, vs, layout, 64, run=16)
    q = uniform(3, 5, 2, size, dtype=FP8)
    o, lse = flyc.flash_attn_with_kvcache(
        q,
        *(cache.to(FP8) for cache in caches),
        cache_seqlens=torch.tensor(keys, dtype=torch.int32),
        block_table=table,
        return_softmax_lse=True,
        **{f"{name}_descale": torch.ones(1) for name in "qkv"},
        arch="gfx950",
        pipeline=pipeline,
    )
    assert_sequences_match(o.flatten(0, 1), lse, q.flatten(0, 1), [5] * 3, ks, vs, False)


@pytest.mark.parametrize(("arch", "layout"), [("gfx950", "linear"), ("gfx942", "vectorized")])
def test_varlen_queries_against_larger_pages(arch, layout):
    queries, keys = [260, 0, 3], [515, 20, 257]
    ks, vs = ([uniform(n, 1, 128, dtype=F16) for n in keys] for _ in "kv")
    k, v, table = paged(ks, vs, layout, 256)
    q = uniform(sum(queries), 1, 128, dtype=F16)
    o, lse = flyc.flash_attn_varlen_func(
        q, k, v, starts(queries), starts(keys), 260, block_table=table, return_lse=True, arch=arch
    )
    assert_sequences_match(o, lse, q, queries, ks, vs, False)


@each_kernel
def test_wrong_tables_reach_nothing_outside_the_tensors(how):
    """The emulator would raise an error. The first sequence is sound, and must not suffer."""
    wild = [2**31 - 1, -(2**31), 2**31 - 1]
    q, k, v = (x[0] for x in inputs(1, 40, 90, 2, 1, 64))
    bounds = [torch.tensor([0, n, 2 * n, 3 * n, n + 1], dtype=torch.int32) for n in (30, 70)]
    o, lse = flyc.flash_attn_varlen_func(q, k, v, *bounds, 257, return_lse=True, **how)
    assert_matches(o[:30], lse[0, :, :30], expected(q[:30], k[:70], v[:70], False))

    k, v = (uniform(2, 64, 2, 128) for _ in "kv")
    q = uniform(4, 7, 4, 128)
    table = torch.tensor([[1], *([page] for page in wild)], dtype=torch.int32)
    lengths = torch.tensor([50, 64, 200, -5], dtype=torch.int32)
    options = {"causal": True, "return_softmax_lse": True, **how}
    o, lse = flyc.flash_attn_with_kvcache(
        q, k, v, cache_seqlens=lengths, block_table=table, **options
    )
    assert_matches(o[0], lse[0], expected(q[0], k[1, :50], v[1, :50], True))


@each_kernel
def test_a_sequence_that_does_not_fit_gives_nan(how):
    q, k, v = (x[0] for x in inputs(1, 40, 90, 2, 1, 64))
    sound = expected(q[:10], k[:70], v[:70], False)
    for queries, keys, most_queries in (
        (30, 20, 29),
        (31, 20, 257),
        (30, 21, 257),
        (30, 2**30, 30),
    ):
        bounds = starts([10, queries]), starts([70, keys])
        options = {"return_lse": True, "tile_q": 128, **how}
        o, lse = flyc.flash_attn_varlen_func(q, k, v, *bounds, most_queries, **options)
        assert_matches(o[:10], lse[0, :, :10], sound)
        assert o[10:].isnan().all()

    q, k, v = inputs(4, 7, 64, 4, 2)
    lengths = torch.tensor([64, 65, 2**31 - 1, 1000], dtype=torch.int32)
    o, lse = flyc.flash_attn_with_kvcache(
        q, k, v, cache_seqlens=lengths, causal=True, return_softmax_lse=True, **how
    )
    assert_matches(o[0], lse[0], expected(q[0], k[0], v[0], True))
    assert o[1:].isnan().all()


@pytest.mark.parametrize("length", [None, 70, torch.tensor([70, 70], dtype=torch.int32)], ids=str)
def test_a_cache_with_no_table(length):
    q, k, v = inputs(2, 3, 128, size=64)
    o, lse = flyc.flash_attn_with_kvcache(
        q, k, v, cache_seqlens=length, causal=True, return_softmax_lse=True
    )
    ks, vs = (x[:, : 128 if length is None else 70] for x in (k, v))
    assert_sequences_match(o.flatten(0, 1), lse, q.flatten(0, 1), [3, 3], ks, vs, True)


def test_no_queries_and_no_sequences():
    for batch, queries in ((1, 0), (0, 5)):
        q, k, v = inputs(batch, queries, 9, size=64)
        assert flyc.flash_attn_func(q, k, v).shape == q.shape


def test_packed_transposed_and_misaligned_tensors():
    q, k, v = uniform(2, 40, 3, 2, 64).unbind(2)
    first = check_dense(q, k, v, True)
    heads_first = [x.transpose(1, 2).contiguous().transpose(1, 2) for x in (q, k)]
    shifted = torch.cat([v.new_zeros(1), v.flatten()])[1:].view(v.shape)
    assert all(map(torch.equal, first, check_dense(*heads_first, shifted, True)))


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[3] / "docs/attention.md").read_text()
    (example,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    exec(example, {})


def test_numpy_arrays():
    q, k, v = inputs(1, 9, 20, size=64, dtype=F16)
    o = flyc.flash_attn_func(q.numpy(), k.numpy(), v.numpy())
    assert torch.equal(torch.from_numpy(o), flyc.flash_attn_func(q, k, v))


def test_all_work_goes_to_the_callers_stream(mock, on_gpu):
    q, k, v = map(on_gpu, inputs(1, 64, 64, size=64))
    bounds, one = on_gpu(starts([64])), on_gpu(torch.zeros(1, 1, dtype=torch.int32))
    fp8 = [on_gpu(x) for x in inputs(1, 64, 64, size=64, dtype=FP8)]
    ones = {f"{name}_descale": on_gpu(torch.ones(1)) for name in "qkv"}
    for call in (
        lambda: flyc.flash_attn_func(q, k, v, return_lse=True),
        lambda: flyc.flash_attn_func(*fp8, **ones),
        lambda: flyc.flash_attn_varlen_func(q[0], k[0], v[0], bounds, bounds, 64, 64),
        lambda: flyc.flash_attn_with_kvcache(q, k, v, cache_seqlens=one[0], block_table=one),
        lambda: flyc.flash_attn_with_kvcache(*fp8, cache_seqlens=one[0], block_table=one, **ones),
    ):
        call()
        mock.set_current_stream(0x7654_3210_FEDC)
        mock.take_calls()
        call()
        (only,) = mock.take_calls()
        assert (only["name"], only["stream"]) == ("hipModuleLaunchKernel", "0x76543210fedc")


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ({}, {"dropout_p": 0.1}, "dropout_p is not supported"),
        ({}, {"window_size": (16, 0)}, "window_size is not supported"),
        ({}, {"softcap": 30.0}, "softcap is not supported"),
        ({}, {"alibi_slopes": torch.ones(2)}, "alibi_slopes is not supported"),
        ({}, {"q_descale": torch.ones(1)}, "descales are for fp8"),
        ({}, {"arch": "gfx942", "pipeline": "dual_wave"}, "dual_wave is not supported on gfx942"),
        ({"size": 96}, {}, "D = 96 is not supported"),
        ({"dtype": torch.float32}, {}, "q is torch.float32"),
        ({"dtype": FP8}, {}, "fp8 needs q_descale"),
        ({"heads": 3, "kv_heads": 2}, {}, "H must be a multiple of Hkv"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(shape, options, message):
    with pytest.raises(flyc.Error, match=message):
        flyc.flash_attn_func(*inputs(1, 8, 8, **shape), **options)


def test_gradients_and_missing_tables_are_refused():
    q, k, v = inputs(1, 64, 64)
    with pytest.raises(flyc.Error, match=r"cu_seqlens_k must be \[B \+ 1\]"):
        flyc.flash_attn_varlen_func(q[0], k[0], v[0], starts([64]), None, 64)
    with pytest.raises(flyc.Error, match="max_seqlen_q is -1"):
        flyc.flash_attn_varlen_func(q[0], k[0], v[0], starts([64]), starts([64]), -1)
    with pytest.raises(flyc.Error, match=r"no block_table.*multiple of 64.*\[1, 60, 1, 128\]"):
        flyc.flash_attn_with_kvcache(q, k[:, :60], v[:, :60])
    with pytest.raises(flyc.Error, match=r"no block_table.*B = 2"):
        flyc.flash_attn_with_kvcache(q.repeat(2, 1, 1, 1), k, v)
    with pytest.raises(flyc.Error, match="cache_seqlens is 65, but a sequence holds 0 to 64"):
        flyc.flash_attn_with_kvcache(q, k, v, cache_seqlens=65)
    with pytest.raises(flyc.Error, match="k requires a gradient"):
        flyc.flash_attn_func(q, k.requires_grad_(), v)
    with torch.no_grad():
        check_dense(q, k, v, False)
