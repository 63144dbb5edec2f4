"""flyc.fused_moe and flyc.topk_gating, against PyTorch and against transformers."""

import re
import runpy
from pathlib import Path

import pytest
import torch

import flyc

ROOT = Path(__file__).parents[3]
H, WIDTH, E, TOPK = 256, 256, 4, 2

pytestmark = pytest.mark.usefixtures("compiler")


def problem(tokens):
    torch.manual_seed(tokens)
    x = torch.randn(tokens, H).bfloat16()
    w1 = (torch.randn(E, 2 * WIDTH, H) / H**0.5).bfloat16()
    w2 = (torch.randn(E, H, WIDTH) / WIDTH**0.5).bfloat16()
    weights, ids = torch.randn(tokens, E).softmax(-1).topk(TOPK)
    return x, w1, w2, weights, ids.int()


def in_torch(x, w1, w2, weights, ids, bias1=None, bias2=None, limit=torch.inf, rounded=None):
    rounded = rounded or (lambda values: values.bfloat16().float())
    both = torch.einsum("tsnh,th->tsn", w1.float()[ids], rounded(x.float()))
    gate, up = (both if bias1 is None else both + bias1[ids]).chunk(2, -1)
    a = rounded(torch.nn.functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit))
    y = torch.einsum("tshi,tsi->tsh", w2.float()[ids], a)
    return ((y if bias2 is None else y + bias2[ids]) * weights[..., None].float()).sum(1)


def assert_close(actual, expected, share=2e-3):
    tolerance = share * expected.square().mean().sqrt().item()
    torch.testing.assert_close(actual.float(), expected, rtol=2**-8, atol=tolerance)


def test_gating_matches_torch():
    logits = torch.randn(19, 60, generator=torch.Generator().manual_seed(1))
    expected_weights, expected_ids = logits.softmax(-1).topk(6)
    weights, ids = flyc.topk_gating(logits, 6, renormalize=False)
    assert ids.dtype == torch.int32 and torch.equal(ids.long(), expected_ids)
    torch.testing.assert_close(weights, expected_weights)


def test_sorting_lays_rows_out_as_aiter_does():
    ids = torch.tensor([[2, 0], [0, 1]], dtype=torch.int32)
    routes = flyc.moe_sort(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), ids, 3, block_rows=4)
    second, padding = 1 << 24, 2 << 24 | 2
    blocks = [[second, 1, padding, padding], [second + 1, *[padding] * 3], [0, *[padding] * 3]]
    assert routes.ids[:12].view(3, 4).tolist() == blocks
    assert routes.weights[:12].tolist() == [2, 3, 0, 0, 4, 0, 0, 0, 1, 0, 0, 0]
    assert routes.expert_ids[:3].tolist() == [0, 1, 2] and routes.num_valid.tolist() == [12, 2]


def test_the_direct_path_matches_torch():
    arguments = problem(3)
    assert_close(flyc.fused_moe(*arguments, arch="gfx1201", allow=[]), in_torch(*arguments))


def test_options_match_torch():
    x, w1, w2, weights, ids = problem(11)
    weights, ids = weights.bfloat16(), ids.long()
    options = {"bias1": torch.randn(E, 2 * WIDTH), "bias2": torch.randn(E, H), "limit": 1.25}
    mask = torch.tensor([1, 0, 1, 1], dtype=torch.int32)
    expected = in_torch(x, w1, w2, weights * mask[ids], ids, **options)

    here = mask.bool()
    options |= {"bias1": options["bias1"][here], "bias2": options["bias2"][here]}
    out = torch.full((11, H), torch.nan)
    flyc.fused_moe(x, w1[here], w2[here], weights, ids, expert_mask=mask, out=out, **options)
    assert_close(out, expected)


@pytest.mark.parametrize("arch", ["gfx950", "gfx1250"])
def test_mxfp4_weights_prepared_by_the_host_helpers(arch):
    x, w1, w2, weights, ids = problem(7)
    host = flyc.host
    q1, q2 = (host.quantize_mx(w, "f4e2m1") for w in (w1, w2))
    expected = in_torch(
        x,
        *(host.dequantize(*q, dtype="f4e2m1") for q in (q1, q2)),
        weights,
        ids,
        rounded=lambda values: host.dequantize(*host.quantize_mx(values, "f8e4m3")),
    )
    values1, scales1 = (host.interleave_gate_up(part, arch) for part in q1)
    out = flyc.fused_moe(
        x,
        host.shuffle_weights(values1),
        host.shuffle_weights(q2.values),
        weights,
        ids,
        dtype="a8w4",
        layout="interleaved",
        scale_w1=host.shuffle_scales(scales1, arch),
        scale_w2=host.shuffle_scales(q2.scales, arch),
        out_dtype="f32",
        arch=arch,
    )
    assert_close(out, expected)


@pytest.mark.parametrize(
    ("arch", "dtype", "stored", "multiplied"),
    [
        ("gfx942", "fp8", "f8e4m3fnuz", "f8e4m3fnuz"),
        ("gfx1201", "int8", "i8", "i8"),
        ("gfx1201", "int4", "i4", "i8"),
    ],
)
def test_interleaved_weights_on_targets_with_no_mx_types(arch, dtype, stored, multiplied):
    x, w1, w2, weights, ids = problem(5)
    host = flyc.host
    packed = {"dtype": stored} if stored == "i4" else {}
    q1, q2 = (host.quantize_rows(w, stored) for w in (w1, w2))
    expected = in_torch(
        x,
        *(host.dequantize(*q, **packed) for q in (q1, q2)),
        weights,
        ids,
        rounded=lambda values: host.dequantize(*host.quantize_rows(values.bfloat16(), multiplied)),
    )
    interleaved = host.interleave_gate_up(q1.values, arch)
    assert torch.equal(
        host.separate_gate_up(interleaved, arch).view(torch.uint8), q1.values.view(torch.uint8)
    )
    out = flyc.fused_moe(
        x,
        host.shuffle_weights(interleaved, **packed),
        host.shuffle_weights(q2.values, **packed),
        weights,
        ids,
        dtype=dtype,
        layout="interleaved",
        scale_w1=q1.scales,
        scale_w2=q2.scales,
        out_dtype="f32",
        arch=arch,
    )
    assert_close(out, expected)


def test_a_graph_follows_new_logits():
    x, w1, w2, _, _ = problem(6)
    logits = torch.zeros(6, E)
    with flyc.Graph() as graph:
        out = flyc.fused_moe(x, w1, w2, *flyc.topk_gating(logits, TOPK), out_dtype="f32")
    for _ in range(2):
        logits.normal_()
        graph.replay()
        weights, ids = logits.softmax(-1).topk(TOPK)
        assert_close(out, in_torch(x, w1, w2, weights / weights.sum(-1, keepdim=True), ids))


def test_bad_calls_name_their_cause():
    x, w1, w2, weights, ids = problem(2)
    with pytest.raises(flyc.ArgumentError, match=r"x must be \[M, H\], but is \[1, 2, 256\]"):
        flyc.fused_moe(x[None], w1, w2, weights, ids)
    with pytest.raises(flyc.ArgumentError, match="w1 is u8"):
        flyc.fused_moe(x, w1.view(torch.uint8), w2, weights, ids)
    with pytest.raises(flyc.ArgumentError, match="x requires a gradient"):
        flyc.fused_moe(x.clone().requires_grad_(), w1, w2, weights, ids)
    with pytest.raises(flyc.ArgumentError, match="w2 requires a gradient"):
        flyc.fused_moe(x, w1, torch.nn.Parameter(w2), weights, ids)
    with pytest.raises(flyc.ArgumentError, match="limit must be 0 or more"):
        flyc.fused_moe(x, w1, w2, weights, ids, limit=-1)
    with pytest.raises(flyc.ArgumentError, match="w1"):
        flyc.fused_moe(x, w1[:, :WIDTH].contiguous(), w2, weights, ids, arch="gfx1201")
    q1, q2 = (flyc.host.quantize_mx(w, "f4e2m1") for w in (w1, w2))
    options = {"dtype": "mxfp4", "scale_w1": q1.scales, "scale_w2": q2.scales}
    with pytest.raises(flyc.Error, match="gfx1201 has no matrix instruction"):
        flyc.fused_moe(x, q1.values, q2.values, weights, ids, arch="gfx1201", **options)


def test_mistaken_arguments_are_named_as_the_caller_knows_them():
    x, w1, w2, weights, ids = problem(2)

    def refuses(reason, *arguments, **options):
        with pytest.raises(flyc.ArgumentError, match=reason):
            flyc.fused_moe(x, *arguments, **options)

    refuses("topk_ids must be i32 or i64, but is f32", w1, w2, ids, weights)
    refuses(r"w1 must be \[E, 2I, H\].* are \[4, 256, 512\] and", w1.mT, w2.mT, weights, ids)
    refuses("int8 weights need both scale_w1 and scale_w2", w1.char(), w2.char(), weights, ids)
    refuses("need both", w1, w2, weights, ids, scale_w2=torch.ones(E, H))
    mask = torch.ones(E, dtype=torch.int32)
    refuses("expert_mask has 3 entries.* holds 4", w1, w2, weights, ids, expert_mask=mask[:3])
    refuses("it holds 0", w1[:0], w2[:0], weights, ids, expert_mask=mask)
    refuses("expert_mask must be i32", w1, w2, weights, ids, expert_mask=mask.bool())
    with pytest.raises(flyc.ArgumentError, match="topk_ids must be i32, but is f32"):
        flyc.moe_sort(ids, weights, E)


def test_the_qwen_example_matches_transformers(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    pytest.importorskip("transformers")
    example = runpy.run_path(str(ROOT / "examples/qwen_moe.py"))
    errors = example["compare"]("gfx1201")
    assert len(errors) == 4 and all(error <= example["TOLERANCE"] for error in errors.values())


def test_the_manuals_example_runs():
    page = (ROOT / "docs/moe.md").read_text()
    (example,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    names = {}
    exec(example, names)
    assert_close(names["out"], in_torch(*map(names.get, ("x", "w1", "w2", "weights", "ids"))), 0.02)
