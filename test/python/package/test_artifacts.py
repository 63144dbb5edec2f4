import importlib.util
import pickle

import pytest

import flyc


def test_an_artifact_round_trips_and_shows_its_plan(artifacts, tmp_path):
    artifact = flyc.Artifact.load(artifacts / "gemm.hsaco")
    flyc.Artifact(bytes(artifact)).save(tmp_path / "copy.hsaco")
    assert (tmp_path / "copy.hsaco").read_bytes() == (artifacts / "gemm.hsaco").read_bytes()
    assert bytes(pickle.loads(pickle.dumps(artifact))) == bytes(artifact)

    scales = flyc.load(artifact).signature().parameters[2]
    assert (scales.name, scales.kind, scales.dtype) == ("scales", "in", "e8m0")
    assert [extent.evaluate({"N": 3, "K": 64}) for extent in scales.shape] == [3, 2]


def test_loading_says_what_is_wrong(artifacts, tmp_path):
    (tmp_path / "notes.txt").write_text("not a kernel")
    with pytest.raises(flyc.Error, match=r"notes\.txt: this is not a code object"):
        flyc.load(tmp_path / "notes.txt")
    with pytest.raises(flyc.Error, match="No such file"):
        flyc.load(tmp_path / "absent.hsaco")
    with pytest.raises(flyc.UsageError, match="already compiled, so tile_n cannot be set"):
        flyc.load(artifacts / "gemm.hsaco", tile_n=64)
    with pytest.raises(ValueError, match="gemm was compiled for gfx950, not for gfx942"):
        flyc.load(artifacts / "gemm.hsaco").compile("gfx942")


def test_a_build_with_no_compiler_says_so(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(flyc.Error, match="FLYC_COMPILER=OFF"):
        flyc.parse("")
