"""flyc.MegaMoe on two emulated ranks, against PyTorch."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import flyc

H, WIDTH, E, TOPK = 256, 256, 4, 2
SHAPE = {"H": H, "I": WIDTH, "E": E, "topk": TOPK, "max_tokens": 32, "compute_units": 4}
ELEMENTS = {"a8w4": "f8e4m3", "a4w4": "f4e2m1"}

pytestmark = pytest.mark.usefixtures("compiler")

generator = torch.Generator().manual_seed(0)
W1 = torch.randn(E, 2 * WIDTH, H, generator=generator) / H**0.5
W2 = torch.randn(E, H, WIDTH, generator=generator) / WIDTH**0.5


def create(arch="gfx950", **settings):
    devices = [flyc.Device.emulate(arch, rank) for rank in range(2)]
    return flyc.MegaMoe.create(devices, cached=True, **(SHAPE | settings))


def own_experts(layer):
    return layer.prepare_weights(W1[list(layer.experts)], W2[list(layer.experts)])


def batch(tokens):
    weights, ids = torch.randn(tokens, E, generator=generator).softmax(-1).topk(TOPK)
    return torch.randn(tokens, H, generator=generator).bfloat16(), ids.int(), weights


def rounded(values, dtype, rule="round_up"):
    return flyc.host.dequantize(*flyc.host.quantize_mx(values, dtype, rule=rule), dtype=dtype)


def in_torch(x, ids, weights, dtype="a8w4", limit=torch.inf):
    x = rounded(x, ELEMENTS[dtype])
    gate, up = torch.einsum("tsnh,th->tsn", rounded(W1, "f4e2m1")[ids], x).chunk(2, -1)
    h = torch.nn.functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit)
    h = rounded(h, ELEMENTS[dtype], "nearest" if dtype == "a8w4" else "round_up")
    y = torch.einsum("tshi,tsi->tsh", rounded(W2, "f4e2m1")[ids], h) * weights[..., None]
    return y.bfloat16().float().sum(1)


def assert_close(actual, expected):
    assert actual.dtype == torch.bfloat16
    torch.testing.assert_close(actual.float(), expected, rtol=2**-7, atol=2**-8)


def on_threads(function, *arguments):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, *arguments))


def upload(layer, tensors):
    def one(tensor):
        dtype = "f4e2m1" if tensor.dtype == torch.uint8 else None
        return layer.arena.device.upload(tensor, dtype)

    return [one(tensor) for tensor in tensors]


def download(array):
    return torch.from_numpy(array.download().view("int16")).view(torch.bfloat16)


@pytest.mark.parametrize("arch", ["gfx950", "gfx1250"])
def test_host_tensors_match_torch_with_a_thread_for_each_rank(arch):
    layers = create(arch, clamp_limit=1.5)
    assert [layer.experts for layer in layers] == [range(2), range(2, 4)]
    for layer, tokens in zip(layers, (32, 0), strict=True):
        layer.prepare(tokens)
    batches = batch(32), batch(0)
    full, none = on_threads(lambda layer, own: layer(*own, *own_experts(layer)), layers, batches)
    assert_close(full, in_torch(*batches[0], limit=1.5))
    assert none.shape == (0, H)


def test_prequantized_tokens_go_with_their_scales():
    layers = create(dtype="a4w4", prequantized=True, max_tokens=256)
    batches = batch(32), batch(29)
    for layer in layers:
        layer.prepare(32)

    def call(layer, own):
        x, scale_x = flyc.host.quantize_mx(own[0], "f4e2m1")
        return layer(x, *own[1:], *own_experts(layer), scale_x=scale_x)

    for out, own in zip(on_threads(call, layers, batches), batches, strict=True):
        assert_close(out, in_torch(*own, dtype="a4w4"))


def test_graphs_keep_their_layers_alive_and_replay_from_one_thread():
    layers, batches, graphs, outputs = create(), (batch(32), batch(29)), [], []
    for layer, own in zip(layers, batches, strict=True):
        arguments = upload(layer, [*own, *own_experts(layer)])
        with flyc.Graph() as graph:
            outputs.append(layer(*arguments))
        graphs.append(graph)
    del layers, layer
    gc.collect()
    for graph in graphs * 2:
        graph.replay()
    for out, own in zip(outputs, batches, strict=True):
        assert_close(download(out), in_torch(*own))


def test_it_takes_any_arena_with_its_regions_and_code_from_anywhere():
    devices = [flyc.Device.emulate("gfx950", rank) for rank in range(2)]
    layout = flyc.MegaMoe.layout("gfx950", ranks=2, **SHAPE).add("mine", (4,), torch.int32)
    ready, asked = flyc.kernel("mega_moe", ranks=2, **SHAPE).compile("gfx950", M=32), []

    def compiler(params, arch):
        asked.append((params["tile_m"], arch))
        return ready

    layer = flyc.MegaMoe(flyc.Arena.create(layout, devices)[1], compiler=compiler, **SHAPE)
    launches = layer.launches(32)
    assert asked == [("32", "gfx950")]
    assert [launch.name.removeprefix("mega_moe_") for launch in launches] == [
        "quantize",
        "stage1",
        "gemm2",
        "combine",
    ]
    assert (launches[1].blocks, launches[1].waves) == (12, 4)


@pytest.mark.parametrize("arch", ["gfx950", "gfx1250"])
def test_instances_take_turns_in_one_arena(arch):
    first = create(arch)
    second = [flyc.MegaMoe(layer.arena, **SHAPE) for layer in first]
    for layers in first, second, first:
        batches = batch(32), batch(29)
        outputs = on_threads(lambda layer, own: layer(*own, *own_experts(layer)), layers, batches)
        for out, own in zip(outputs, batches, strict=True):
            assert_close(out, in_torch(*own))


@pytest.mark.parametrize(
    ("arch", "other"),
    [("gfx950", {"max_tokens": 64, "topk": 1}), ("gfx1250", {"E": 8})],
)
def test_a_rank_of_other_sizes_is_refused_though_its_regions_are_alike(arch, other):
    with pytest.raises(flyc.ArgumentError, match="laid out for I = 256, E = 4 and topk = 2"):
        flyc.MegaMoe(create(arch)[1].arena, **(SHAPE | other))


def test_a_tuning_table_sets_the_knobs_of_its_bucket(tmp_path, monkeypatch):
    problem = "E=4 max_tokens=32 compute_units=4 M=32"
    row = f"mega_moe | gfx950 | {problem} | tile_m=64 | 1.0 | estimated | {flyc.__version__}"
    (tmp_path / "tuning.txt").write_text(f"flyc-tuning 1\n{row}\n")
    monkeypatch.setenv("FLYC_TUNING", str(tmp_path / "tuning.txt"))
    ready, heights = flyc.kernel("mega_moe", ranks=2, **SHAPE).compile("gfx950", M=0), []

    def compiler(params, arch):
        heights.append(params["tile_m"])
        return ready

    layer = create(compiler=compiler)[0]
    layer.prepare(17)
    layer.prepare(16)
    assert heights == ["64", "32"]


def test_bad_calls_are_refused_before_any_rank_waits():
    layer = create()[0]
    x, ids, weights = batch(32)
    experts = own_experts(layer)
    with pytest.raises(flyc.ArgumentError, match="33 tokens, but max_tokens is 32"):
        layer(*batch(33), *experts)
    with pytest.raises(flyc.ArgumentError, match=r"ids .*i64"):
        layer(x, ids.long(), weights, *experts)
    with pytest.raises(flyc.ArgumentError, match="a row for each token"):
        layer(x[0], ids, weights, *experts)
    with pytest.raises(flyc.ArgumentError, match="scale_x"):
        layer(x, ids, weights, *experts, scale_x=experts.scale_w1)
    with pytest.raises(flyc.ArgumentError, match="w2"):
        layer(x, ids, weights, experts.w1, experts.scale_w1, None, experts.scale_w2)
    with pytest.raises(flyc.ArgumentError, match="no backward pass"):
        layer(x, ids, weights.clone().requires_grad_(), *experts)
    with pytest.raises(flyc.ArgumentError, match=r"own \[2, 512, 256\], but is \[4, 512, 256\]"):
        layer.prepare_weights(W1, W2)


def test_bad_settings_are_refused():
    with pytest.raises(flyc.UsageError, match="max_tokens"):
        create(max_token=8)
    with pytest.raises(flyc.Error, match="4 ranks, but its arena 2"):
        create(ranks=4, compute_units=8)
    with pytest.raises(flyc.Error, match="the device has only 256"):
        create(compute_units=304)
    with pytest.raises(flyc.ArgumentError, match="cannot have -1 tokens"):
        create()[0].prepare(-1)
    mixed = [flyc.Device.emulate("gfx950", 0), flyc.Device.emulate("gfx1250", 1)]
    with pytest.raises(flyc.ArgumentError, match="laid out for another target"):
        flyc.MegaMoe.create(mixed, **SHAPE)
    with pytest.raises(flyc.Error, match="init_process_group"):
        flyc.MegaMoe.join(**SHAPE)
