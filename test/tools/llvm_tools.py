"""LLVM's own programs, which make the checker's inputs and serve as its reference."""

import os
import re
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("FLYC_LLVM_BIN", "/usr/lib/llvm-22/bin"))
FAULTS = Path(__file__).resolve().parents[1] / "faults"


def llvm(tool, *words, input=None):
    done = subprocess.run([BIN / tool, *words], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source, folder, arch="gfx950"):
    """Compiles and links an IR file, and returns the code object's path."""
    target = folder / source.with_suffix(".hsaco").name
    llvm(
        "llc",
        "-O3",
        "-filetype=obj",
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={arch}",
        source,
        "-o",
        target.with_suffix(".o"),
    )
    llvm("ld.lld", "-shared", target.with_suffix(".o"), "-o", target)
    return target


def listing(path):
    """{address: (text, first word)}, in order."""
    lines = re.findall(r"^\t(.*?) *// ([0-9A-F]+): (\w+)", llvm("llvm-objdump", "-d", path), re.M)
    return {int(address, 16): (text, int(word, 16)) for text, address, word in lines}
