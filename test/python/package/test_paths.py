"""Files in any encoding and at any path, and the messages that quote them."""

import os
import re

import numpy as np
import pytest

import flyc

pytestmark = pytest.mark.usefixtures("compiler")


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / os.fsdecode("my é ".encode() + b"\xff")
    path.mkdir()
    return path


def test_dialect_text_from_windows_in_latin_1(folder):
    text = "// café\n" + flyc.kernel("vector_add").emit("fly").replace("addf", "subf")
    path = folder / "SUBTRACT.MLIR"
    path.write_text(text, "latin-1", newline="\r\n")
    subtract = flyc.load(path)
    assert subtract(np.full(1, 5, "f"), np.full(1, 3, "f")) == 2
    assert "arith.subf" in flyc.disassemble(subtract.compile(), with_source=True)

    path.write_text("\nfly.nonsense")
    with pytest.raises(flyc.Error, match=r"my é \ufffd/SUBTRACT\.MLIR:2:"):
        flyc.load(path)
    path.write_text(text, "utf-16")
    with pytest.raises(flyc.Error, match="is in UTF-16"):
        flyc.load(path)


def test_the_host_compilers_errors_are_readable(folder):
    (folder / "BAD.CC").write_text("#error caf\xe9 au lait\n", "latin-1")
    with pytest.raises(flyc.Error, match=re.compile("BAD.CC:1:.*au lait", re.DOTALL)):
        flyc.load(folder / "BAD.CC")


def test_the_tuner_raises_an_error_that_starts_with_a_path(folder):
    (folder / "bad.mlir").write_text("\nfly.nonsense")
    with pytest.raises(flyc.Error, match=r"my é \ufffd/bad\.mlir:2:"):
        flyc.bench(folder / "bad.mlir", arch="gfx950", model=True)
