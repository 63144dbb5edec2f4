import pytest

import flyc

MODEL = {"arch": "gfx950", "model": True}

pytestmark = pytest.mark.usefixtures("compiler")


def test_what_is_tuned_is_then_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("FLYC_TUNING", str(tmp_path / "table.txt"))
    sizes = {"M": 64, "N": 1024}
    (report,) = flyc.tune("softmax", threads=[128, 256], vectors=1, **sizes, **MODEL)
    assert len(report["candidates"]) == 3
    tuned = flyc.kernel("softmax").compile("gfx950", **sizes)
    explicit = flyc.kernel("softmax", **report["chosen"]).compile("gfx950", **sizes)
    assert bytes(tuned) == bytes(explicit)
    assert "M=64 N=1024" in (tmp_path / "table.txt").read_text()


def test_bench_compares_and_raises():
    report = flyc.bench("vector_add", n=1 << 22, vs={"n": 1 << 24}, **MODEL)
    assert report["change"] > 1
    with pytest.raises(flyc.UsageError, match="did you mean 'n'"):
        flyc.bench("vector_add", N=1, **MODEL)


def test_a_gate_that_fails_says_so(tmp_path):
    assert flyc.gate(tmp_path, "vector_add")["passed"] is False
