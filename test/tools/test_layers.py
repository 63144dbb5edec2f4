"""Each folder includes, directly or not, and links only what docs/architecture.md allows it."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

# A public header belongs to the layer that defines what it declares.
HEADERS = {
    "Support": "DType Error Floats Formula HostArray Settings",
    "Layout": "Dist Layout",
    "Target": "Target",
    # Plain data that passes between layers which may not use each other.
    "Data": "Estimate Plan",
    "runtime": "Arena Artifact Launcher Profile Runtime",
    "Registry": "Registry Trial",
    "ISA": "Check",
    "Builder": "AMD Builder Value View",
    "Compiler": "Jit",
}
EXTERNAL = {"llvm": "LLVM", "llvm-c": "LLVM", "lld": "LLVM", "mlir": "MLIR"}

BASE = {"Support", "Layout", "Target"}
RUNTIME = BASE | {"Data", "runtime", "Registry"}
PUBLIC = RUNTIME | {"ISA", "Builder", "Compiler", "kernels"}
MAY_USE = {
    "lib/Support": set(),
    "lib/Layout": {"Support"},
    "lib/Target": BASE,
    "runtime": BASE | {"Data"},
    "lib/Registry": RUNTIME,
    "lib/Tune": RUNTIME,
    "lib/Explain": BASE,
    "lib/ISA": {"Support", "LLVM"},
    # With the compiler's atoms or lane maps, it would share the compiler's mistakes.
    "lib/Emulator": {"Support", "Data", "ISA", "LLVM"},
    "lib/Dialect": BASE | {"LLVM", "MLIR"},
    "lib/Conversion": BASE | {"Data", "ISA", "Dialect", "LLVM", "MLIR"},
    "lib/Builder": BASE | {"Dialect", "LLVM", "MLIR"},
    "lib/Compiler": RUNTIME | {"ISA", "Dialect", "Conversion", "Builder", "LLVM", "MLIR"},
    "kernels": PUBLIC,
    "examples": PUBLIC,
    "bench": PUBLIC | {"test"},
    "python": PUBLIC,
    "tools/flyc": PUBLIC | {"Tune", "Explain"},
    "tools/fly-opt": BASE | {"Data", "Dialect", "Conversion", "LLVM", "MLIR"},
}
ONLY_PUBLIC_HEADERS = ("kernels", "examples")


def sources(folder):
    files = sorted(file for file in folder.rglob("*") if file.suffix in (".h", ".cpp"))
    assert files, folder
    return files


@functools.cache
def includes(file):
    """The project's files as paths, and others by name."""
    found = []
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
        places = (file.parent, *(ROOT / folder for folder in ("include", "lib", "kernels", "test")))
        paths = ((place / name).resolve() for place in places)
        found.append(next((path for path in paths if path.is_file()), name))
    return found


def reached_from(file):
    seen, waiting = set(), [file]
    while waiting:
        for included in set(includes(waiting.pop())) - seen:
            seen.add(included)
            if isinstance(included, Path):
                waiting.append(included)
    return seen


def layer_of(included):
    """None for the standard library and other small dependencies."""
    if isinstance(included, str):
        return EXTERNAL.get(Path(included).parts[0])
    match included.relative_to(ROOT).parts:
        case ("include", "flyc", "kernels", _):
            return "kernels"
        case ("include", "flyc", _):
            return next(layer for layer, own in HEADERS.items() if included.stem in own.split())
        case ("lib" | "tools", layer, *_) | (layer, *_):
            return layer


def breaches(file, folder):
    def is_allowed(included):
        if layer_of(included) not in MAY_USE[folder] | {None, Path(folder).name}:
            return False
        return (
            folder not in ONLY_PUBLIC_HEADERS
            or isinstance(included, str)
            or any(included.is_relative_to(ROOT / place) for place in ("include", folder))
        )

    return [f"{file} reaches {other}" for other in reached_from(file) if not is_allowed(other)]


def test_every_folder_and_public_header_has_a_row():
    nested = [path for top in ("lib", "tools") for path in (ROOT / top).iterdir() if path.is_dir()]
    assert {str(path.relative_to(ROOT)) for path in nested} <= set(MAY_USE)
    listed = {name for own in HEADERS.values() for name in own.split()}
    assert listed == {header.stem for header in (ROOT / "include/flyc").glob("*.h")}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_layer_uses_only_lower_ones(folder):
    assert not [breach for file in sources(ROOT / folder) for breach in breaches(file, folder)]


NEVER = {
    "lib/Support": "llvm/ADT/Twine.h mlir/IR/Value.h flyc/Layout.h",
    "lib/Layout": "llvm/ADT/Twine.h mlir/IR/Value.h flyc/Target.h",
    "lib/Target": "llvm/ADT/Twine.h mlir/IR/Value.h flyc/Runtime.h",
    "runtime": "llvm-c/Core.h mlir/IR/Value.h flyc/Registry.h",
    "lib/Tune": "llvm/ADT/Twine.h mlir/IR/Value.h flyc/Jit.h",
    "lib/ISA": "mlir/IR/Value.h Emulator/Core/Op.h",
    "lib/Emulator": "mlir/IR/Value.h flyc/Runtime.h ../runtime/HipApi.h flyc/Target.h flyc/Dist.h",
    "lib/Dialect": "flyc/Builder.h flyc/Runtime.h",
    "lib/Conversion": "Builder/Trace.h flyc/Artifact.h",
    "lib/Builder": "flyc/Runtime.h flyc/Jit.h",
    "lib/Compiler": "flyc/kernels/Gemm.h gemm/Pipeline.h",
    "kernels": "Support/Fail.h Compiler/Cache.h llvm/ADT/Twine.h",
    "examples": "gemm/Pipeline.h",
    "tools/flyc": "Compiler/MachinePasses.h",
    "python": "Builder/Trace.h",
}


@pytest.mark.parametrize("folder", NEVER)
def test_a_breach_is_seen(folder, tmp_path):
    for number, name in enumerate(NEVER[folder].split()):
        planted = tmp_path / f"{number}.cpp"
        planted.write_text(f'#include "{name}"\n')
        assert breaches(planted, folder), name


def test_public_headers_need_only_each_other_and_the_standard_library():
    for header in sources(ROOT / "include"):
        for included in includes(header):
            if isinstance(included, Path):
                assert included.is_relative_to(ROOT / "include"), header
            else:
                assert re.fullmatch(r"\w+|std(def|int)\.h", included), header


def inspect(*command, file):
    if not (BUILD / file).exists():
        pytest.skip(f"this build has no {file}")
    return subprocess.check_output([*command, BUILD / file], text=True)


@pytest.mark.parametrize(
    ("file", "forbidden"),
    [
        ("lib/libflyc_runtime.so", "LLVM|MLIR|libflyc"),
        ("lib/libflyc_hipemu.so", "MLIR|libflyc"),
        ("bin/flyc", "LLVM|MLIR"),
    ],
)
def test_a_binary_links_only_lower_layers(file, forbidden):
    needed = re.findall(r"NEEDED.*\[(.*)\]", inspect("readelf", "--dynamic", file=file))
    assert needed
    assert not [library for library in needed if re.search(forbidden, library)]


def test_the_librarys_host_side_needs_nothing_from_the_compiler():
    def ours(*flags, file):
        return set(re.findall(r" [TU] (_ZNK?4flyc\S+)", inspect("nm", *flags, file=file)))

    compiler = ours("--dynamic", "--defined-only", file="lib/libflyc.so")
    assert compiler & ours("--undefined-only", file="lib/libflyc_kernels.a")
    assert not compiler & ours("--undefined-only", file="lib/libflyc_kernels_host.a")
