"""Kernels that are compiled on demand: the library, a C++ source and dialect text."""

import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from conftest import BUILD

import flyc
import flyc.torch

pytestmark = pytest.mark.usefixtures("compiler")
HERE = Path(__file__).parent
random = np.random.default_rng(4)


@pytest.fixture(scope="module")
def scale(compiler):
    return flyc.load(HERE / "plugin.cpp")


def assert_is_product(c, a, b):
    """Within bf16's rounding of the exact product."""
    exact = np.asarray(a, np.float64) @ np.asarray(b, np.float64).T
    np.testing.assert_allclose(np.asarray(c, np.float64), exact, rtol=2**-8, atol=1e-4)


def test_the_manuals_examples_run():
    page = (HERE.parents[2] / "docs/python.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    assert blocks
    exec("".join(blocks), {})


def test_gemm_on_numpy_bf16():
    a, b = (random.standard_normal((n, 96)).astype(ml_dtypes.bfloat16) for n in (19, 40))
    gemm = flyc.kernel("gemm", preshuffled=False, arch="gfx942")
    c = gemm(a, b)
    assert c.dtype == ml_dtypes.bfloat16
    assert_is_product(c, a, b)
    with pytest.raises(ValueError, match="gemm: K is 96 in a but 64 in b"):
        gemm(a, b[:, :64].copy())


def test_gemm_on_packed_fp4():
    generator = torch.manual_seed(5)
    a, b = (
        flyc.host.quantize_mx(torch.randn(n, 512, generator=generator), "f4e2m1") for n in (33, 64)
    )
    c = flyc.kernel("gemm", dtype="mxfp4")(
        a.values,
        flyc.host.shuffle_weights(b.values),
        flyc.host.shuffle_scales(a.scales, "gfx950"),
        flyc.host.shuffle_scales(b.scales, "gfx950"),
    )
    assert_is_product(c.float(), flyc.host.dequantize(*a), flyc.host.dequantize(*b))


def test_gemm_on_fp8_with_a_workspace():
    generator = torch.manual_seed(6)
    a, b = (
        flyc.host.quantize_rows(torch.randn(n, 1024, generator=generator), "f8e4m3")
        for n in (3, 32)
    )
    arguments = (a.values, flyc.host.shuffle_weights(b.values), a.scales, b.scales)
    c = flyc.kernel("gemm", dtype="fp8", split_k=2)(*arguments)
    assert_is_product(c.float(), flyc.host.dequantize(*a), flyc.host.dequantize(*b))
    with pytest.raises(ValueError, match=r"a must be f8e4m3fnuz\[M, K\], but is f8e4m3\["):
        flyc.kernel("gemm", dtype="fp8", arch="gfx942")(*arguments)


def test_sizes_select_the_code_once_each(scale, monkeypatch):
    asked, compile_for = [], scale.compile

    def spy(arch, **sizes):
        asked.append(sizes)
        return compile_for(arch, **sizes)

    monkeypatch.setattr(scale, "compile", spy)
    for n, alpha in ((77, 2), (2000, 3), (77, 4), (2000, 5)):
        x = random.standard_normal(n, np.float32)
        np.testing.assert_array_equal(scale(x, alpha=alpha), x * np.float32(alpha))
    assert asked == [{"n": 77}, {"n": 2000}]
    assert bytes(compile_for(n=77)) == bytes(compile_for(n=78)) != bytes(compile_for(n=2000))
    assert bytes(flyc.kernel("scale", tile=512).compile(n=77)) == bytes(compile_for(n=2000))


def test_several_outputs_and_an_updated_tensor(scale):
    accumulate = flyc.kernel("accumulate")
    x, total = torch.arange(64, dtype=torch.int32), torch.ones(64, dtype=torch.int32)
    doubled, negated = accumulate(x, total)
    assert doubled.equal(2 * x) and negated.equal(-x) and total.equal(x + 1)

    op = flyc.torch.register("flyc_test::accumulate", accumulate)
    torch.library.opcheck(op, (x, total))
    total.zero_()
    twice = torch.compile(lambda: op(op(x, total)[0], total), fullgraph=True, backend="aot_eager")
    assert twice()[1].equal(-2 * x) and total.equal(3 * x)


def test_printing_and_findings(scale, capfd):
    poke, out = flyc.kernel("poke"), np.zeros(8, np.int32)
    poke(out, 5)
    assert (out[5], capfd.readouterr().out) == (5, "poking 5\n")
    with pytest.raises(flyc.Error, match=r"plugin\.cpp:\d+.*uninitialized-read"):
        poke(out, -1)
    assert capfd.readouterr().out == "poking -1\n"
    with pytest.raises(ValueError, match="shape of out, since no argument gives n"):
        poke(index=0)

    flyc.torch.register("flyc_test::poke", poke)(torch.from_numpy(out), 2)
    assert out[2] == 2


def test_dialect_text(scale, tmp_path):
    text = scale.emit("fly")
    (tmp_path / "edited.mlir").write_text(text.replace("arith.mulf", "arith.addf"))
    x = random.standard_normal(100, np.float32)
    np.testing.assert_array_equal(flyc.parse(text)(x, alpha=2), x * 2)
    np.testing.assert_array_equal(flyc.load(tmp_path / "edited.mlir")(x, alpha=2), x + 2)
    with pytest.raises(flyc.Error, match=r"<text>:1.*error"):
        flyc.parse("nonsense")


def test_check_stats_and_disassembly(scale, tmp_path):
    artifact = scale.compile("gfx1201")
    artifact.save(tmp_path / "scale.hsaco")
    report = flyc.check(tmp_path / "scale.hsaco")
    assert (report.arch, report.kernels, report.findings) == ("gfx1201", ["scale"], [])
    (kernel,) = flyc.stats(artifact).kernels
    assert (kernel.wave_size, kernel.instructions.opcodes["s_endpgm"]) == (32, 1)
    assert "s_endpgm" in flyc.disassemble(bytes(artifact))
    with pytest.raises(flyc.Error):
        flyc.check(b"not a code object")
    with pytest.raises(flyc.Error, match=r"absent\.hsaco.*No such file"):
        flyc.check(tmp_path / "absent.hsaco")


def test_mistakes_are_named(scale, tmp_path):
    assert flyc.kernels()["scale"] == "y = alpha x"
    with pytest.raises(flyc.UsageError, match="unknown kernel 'gem'; did you mean 'gemm'"):
        flyc.kernel("gem")
    with pytest.raises(flyc.UsageError, match="'tile_nn'; did you mean 'tile_n'"):
        flyc.kernel("gemm", tile_nn=64)
    with pytest.raises(flyc.UsageError, match="'alpha'"):
        flyc.kernel("scale", alpha=2)
    with pytest.raises(flyc.Error, match=r"plugin\.cpp:\d+: error: tile = 100 is not a multiple"):
        flyc.kernel("scale", tile=100).compile()
    with pytest.raises(flyc.Error, match="gfx95"):
        scale.compile("gfx95")
    (tmp_path / "broken.cpp").write_text("int x = ;")
    with pytest.raises(flyc.Error, match=r"broken\.cpp:1"):
        flyc.load(tmp_path / "broken.cpp")


def test_the_command_fills_the_cache_for_python(tmp_path, monkeypatch):
    monkeypatch.setenv("FLYC_CACHE_DIR", str(tmp_path / "cache"))
    command = [BUILD / "bin/flyc", "compile", "vector_add", "--arch", "gfx942"]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.setenv("FLYC_CACHE", "only")
    x = np.ones(5, np.float32)
    np.testing.assert_array_equal(flyc.kernel("vector_add", arch="gfx942")(x, x), x + x)
    with pytest.raises(flyc.Error, match="is not in the cache"):
        flyc.kernel("vector_add", arch="gfx1201")(x, x)


def test_a_first_call_is_refused_in_a_frameworks_capture(scale, mock, on_gpu):
    x = on_gpu(torch.ones(5))
    with mock.capturing(0x55):
        with pytest.raises(flyc.Error, match="cannot load code while a graph is being captured"):
            scale(x, alpha=2)
        assert mock.take_calls() == []
    scale(x, alpha=2)
    with mock.capturing(0x55):
        flyc.kernel("scale")(x[:4], alpha=3)  # Another object and size, but the same code.
        assert [call["name"] for call in mock.take_calls()] == ["hipModuleLaunchKernel"]


def test_a_setting_that_is_named_as_an_option_is_never_swallowed(scale):
    def result(**keywords):
        return flyc.kernel("namesakes", **keywords)(np.zeros(1, np.int32), None, 0)[0]

    assert result(flags=1, limit=2) == 103
    assert result(settings={"strict": False, "settings": 7}, strict=True) == 7
    assert result(settings={}, strict=False) == 100
    for strict in (True, False):
        with pytest.raises(flyc.UsageError, match="strict is both an option and a setting"):
            result(strict=strict)
    with pytest.raises(flyc.UsageError, match="own settings goes in settings="):
        result(settings=7)
    with pytest.raises(flyc.UsageError, match="own limit goes in settings="):
        result(settings={"flags": 1}, limit=2)
    for flags in (1, []):
        with pytest.raises(flyc.UsageError, match="own flags goes in settings="):
            flyc.load(HERE / "plugin.cpp", "namesakes", flags=flags)

    with pytest.raises(flyc.UsageError, match="limit is both an option and a setting"):
        flyc.tune(HERE / "plugin.cpp", kernel="namesakes", limit=2)
    with pytest.raises(flyc.UsageError, match="limit is both an option and a setting of moe"):
        flyc.tune("moe", limit=2)
    options = {"kernel": "namesakes", "arch": "gfx950", "model": True}
    report = flyc.bench(HERE / "plugin.cpp", settings={"settings": 3}, **options)
    assert "settings=3" in report["a"]["title"]


def test_an_argument_called_stream_goes_by_position(scale):
    namesakes, x = flyc.kernel("namesakes"), torch.ones(1, dtype=torch.int32)
    assert namesakes(x, None, 5).item() == 106
    assert flyc.torch.register("flyc_test::namesakes", namesakes)(x, 6).item() == 107
    with pytest.raises(TypeError, match="give the argument called stream by position"):
        namesakes(x, stream=5)


def test_a_plugin_hides_no_kernel_from_the_packages_functions(scale):
    assert flyc.kernels()["moe_gating"] == "it hides the library's"
    assert flyc.topk_gating(torch.tensor([[1.0, 5, 2, 4, 3]]), 3).ids.tolist() == [[1, 3, 4]]


def test_a_scalars_default_is_for_the_command_alone(scale):
    with pytest.raises(TypeError, match="alpha is missing"):
        scale(np.ones(4, np.float32))


def test_a_lone_string_is_one_item(scale, tmp_path):
    assert flyc.kernel("scale", allow="spill").compile().plan.name == "scale"
    (tmp_path / "flag.cpp").write_text("#if ANSWER == 42\n#error it arrived\n#endif\n")
    with pytest.raises(flyc.Error, match="it arrived"):
        flyc.load(tmp_path / "flag.cpp", flags="-DANSWER=42")


def test_the_last_stage_is_the_machine_code(scale):
    assert "s_endpgm" in scale.emit("isa")
    assert "s_endpgm" in flyc.load(scale.compile()).emit("isa")
    with pytest.raises(flyc.UsageError, match="did you mean 'isa'"):
        scale.emit("iza")


def test_a_failure_names_the_row_that_caused_it(tmp_path, monkeypatch):
    row = f"softmax | gfx950 | M=4 N=64 | threads=7 vectors=1 | 1 | estimated | {flyc.__version__}"
    (tmp_path / "table.txt").write_text(f"flyc-tuning 1\n{row}\n")
    monkeypatch.setenv("FLYC_TUNING", str(tmp_path / "table.txt"))
    with pytest.raises(flyc.Error, match=r"table\.txt:2: note: this row"):
        flyc.kernel("softmax").compile("gfx950", M=4, N=64)


def test_device_tensors_compile_for_their_gpu(mock, on_gpu):
    add = flyc.kernel("vector_add", arch="gfx1201")
    add(on_gpu(torch.ones(5)), on_gpu(torch.ones(5)))
    launch = mock.take_calls()[-1]
    assert (launch["kernel"], launch["device"], launch["threads"]) == ("vector_add", "1", "256")
