"""Each folder includes only what docs/architecture.md allows it."""

import re
from pathlib import Path

import pytest
from conftest import ROOT

# A public header belongs to the layer that defines what it declares.
HEADERS = {
    "Support": "DType Error Floats Formula HostArray Settings",
    "Layout": "Dist Layout",
    "Target": "Target",
    "runtime": "Arena Artifact Estimate Launcher Plan Profile Runtime",
    "Registry": "Registry Trial",
    "ISA": "Check",
    "Builder": "AMD Builder Value View",
    "Compiler": "Jit",
}
# Plain data that passes between layers which may not use each other.
SHARED_DATA = {("lib/Emulator", "flyc/Estimate.h"), ("lib/Conversion", "flyc/Plan.h")}

BASE = {"Support", "Layout", "Target"}
MAY_USE = {
    "lib/Support": set(),
    "lib/Layout": {"Support"},
    "lib/Target": BASE,
    "runtime": BASE,
    "lib/Registry": BASE | {"runtime"},
    "lib/Explain": BASE | {"Registry"},
    "lib/Tune": BASE | {"runtime", "Registry"},
    "lib/ISA": {"Support", "LLVM"},
    # With the compiler's atoms or lane maps, it would share the compiler's mistakes.
    "lib/Emulator": {"Support", "ISA", "LLVM"},
    "lib/Dialect": BASE | {"LLVM", "MLIR"},
    "lib/Conversion": BASE | {"ISA", "Dialect", "LLVM", "MLIR"},
    "lib/Builder": BASE | {"Dialect", "LLVM", "MLIR"},
    "lib/Compiler": BASE
    | {"runtime", "Registry", "ISA", "Dialect", "Conversion", "Builder", "LLVM", "MLIR"},
}
EXTERNAL = {"llvm": "LLVM", "llvm-c": "LLVM", "lld": "LLVM", "mlir": "MLIR"}
PRIVATE = {folder.name for folder in (ROOT / "lib").iterdir() if folder.is_dir()}


def includes(folder):
    """Pairs of a file and a name that it includes."""
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cpp")]
    assert files, folder
    for file in sorted(files):
        for name in re.findall(r'^#include ["<](.+?)[">]', file.read_text(), re.MULTILINE):
            yield file.relative_to(ROOT), name


def layer_of(name):
    """None for the standard library and other small dependencies."""
    first = Path(name).parts[0]
    if name.startswith("flyc/kernels/"):
        return "kernels"
    if first == "flyc":
        (layer,) = (layer for layer, own in HEADERS.items() if Path(name).stem in own.split())
        return layer
    return first if first in PRIVATE else EXTERNAL.get(first)


def test_every_layer_and_public_header_has_a_row():
    assert {f"lib/{name}" for name in PRIVATE} | {"runtime"} == set(MAY_USE)
    listed = {name for own in HEADERS.values() for name in own.split()}
    assert listed == {header.stem for header in (ROOT / "include/flyc").glob("*.h")}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_layer_uses_only_lower_ones(folder):
    allowed = MAY_USE[folder] | {None, Path(folder).name}
    assert not [
        f"{file} includes {name}"
        for file, name in includes(folder)
        if layer_of(name) not in allowed and (folder, name) not in SHARED_DATA
    ]


@pytest.mark.parametrize("folder", ["kernels", "examples"])
def test_kernels_use_only_public_headers(folder):
    assert not [
        f"{file} includes {name}"
        for file, name in includes(folder)
        if layer_of(name) and not name.startswith("flyc/")
    ]


@pytest.mark.parametrize("folder", ["tools/flyc", "python"])
def test_front_ends_use_no_llvm(folder):
    forbidden = {"LLVM", "MLIR", "Dialect", "Conversion", "Emulator"}
    assert not [f"{file}: {name}" for file, name in includes(folder) if layer_of(name) in forbidden]


def test_public_headers_need_only_each_other_and_the_standard_library():
    assert not [
        f"{file} includes {name}"
        for file, name in includes("include")
        if "/" in name and not name.startswith("flyc/")
    ]
