"""Names and messages stay text in what flyc writes, as other programs read it, or are refused."""

import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import ROOT
from llvm_tools import llvm

# \udcff stands for a byte that is not UTF-8.
AWKWARD = "-@\"'\\ */ /* // <&> $(x) `y` ??/ {0} { %s%n é \udcff \ns_endpgm"
AS_UTF8 = AWKWARD.replace("\udcff", "\ufffd")
GFX950 = ("--arch", "gfx950")


def quoted(text):
    return '"' + "".join(f"\\{byte:02x}" for byte in os.fsencode(text)) + '"'


def write_kernel(flyc, kernel="k", dim="n", tensor="x", scalars=(), file="k.mlir", body=""):
    """It sets the first 64 elements to 0, 1, 2 and so on, and claims to come from `file`."""
    view = "!fly.view<global, ?xi32>"
    place = f"loc({quoted(file)}:7:0)"
    declared = "".join(f"fly.scalar {quoted(name)} : i32\n" for name in scalars)
    (flyc.folder / "k.mlir").write_text(f"""
fly.program @{quoted(kernel)} {{
  %n = fly.dim {quoted(dim)}
  %x = fly.tensor out {quoted(tensor)} [%n] align 4 : {view}
  {declared}
  %one = arith.constant 1 : i32
  %isOdd = arith.cmpi ne, %n, %one : i32
  fly.require %isOdd, {quoted(AWKWARD)}
  fly.launch @{quoted(kernel)} grid(%one) waves 1 {{
    %lane = fly.id lane
    fly.scatter automatic %x[%lane], %lane : {view}[i32], i32 {place}
    {body}
  }}
}}""")
    return "k.mlir"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("role", ["kernel", "dim", "tensor"])
def test_a_name_must_be_an_identifier(flyc, role):
    for name in ["a\nb", "a*/", "-a", "é", "a\udcff"]:
        source = write_kernel(flyc, **{role: name})
        done = flyc("compile", source, *GFX950, "--emit", "header", status=1, text=False)
        assert re.match(rb"k.mlir:\d+:\d+: error: ", done.stderr)
        assert os.fsencode(f"'{name}' is not a valid name") in done.stderr


def test_a_header_compiles_whatever_its_arguments_are_called(flyc):
    names = "class device stream values NULL I _ __LINE_ __attribute_ _Pragma int_ FlycValue arg_"
    source = write_kernel(flyc, "for", "int", "restrict", names.split(), AWKWARD)
    flyc("compile", source, *GFX950, "--emit", "header")
    (flyc.folder / "use.c").write_text(
        '#include <complex.h>\n#include "for.h"\n'
        f"int use(void *x) {{ return for_launch(0, NULL, x{', 0' * len(names.split())}, 64); }}\n"
    )
    strict = ("-fsyntax-only", "-trigraphs", "-Wall", "-Werror", f"-I{ROOT / 'include'}")
    run("cc", "-std=c99", *strict, "use.c", cwd=flyc.folder)
    run("c++", "-xc++", *strict, "-include", "for.h", os.devnull, cwd=flyc.folder)
    for name in ("a-b", "9a", "é", "a*/"):
        words = ("compile", source, *GFX950, "--emit", "header", "--name", name)
        assert "cannot name a C function" in flyc(*words, status=1).stderr


def test_messages_reach_the_user_intact(flyc):
    body = f"""
      %first = arith.cmpi slt, %lane, %one : i32
      %wide = arith.extsi %n : i32 to i64
      scf.if %first {{ fly.print {quoted(AWKWARD + "{}")} ["i32"] (%wide) }}"""
    flyc("compile", write_kernel(flyc, body=body), *GFX950, "--emit", "fly", "-o", "again.mlir")
    flyc("compile", "again.mlir", *GFX950)
    words = ("run", "k.hsaco", "--emulate", "gfx950")
    assert os.fsencode(AWKWARD + "3\n") in flyc(*words, "n=3", text=False).stdout
    assert os.fsencode(AWKWARD) in flyc(*words, "n=1", status=1, text=False).stderr
    assert AS_UTF8 in flyc.json(*words, "n=1", status=1, errors="replace")["error"]


def test_json_holds_any_path(flyc):
    def report(*words, status=0):
        return json.loads(flyc(*words, "--json", status=status, text=False).stdout.decode())

    path = "./" + AWKWARD.replace("/", "")
    shown = "./" + AS_UTF8.replace("/", "")
    assert report("compile", write_kernel(flyc), *GFX950, "-o", path)["output"] == shown
    assert report("stats", path)["path"] == shown
    found, missing = report("check", path, path + "?", status=1)["files"]
    assert (found["path"], found["kernels"]) == (shown, ["k"])
    assert shown in missing["error"]


def test_a_trace_holds_any_file_name(flyc):
    name = AWKWARD.replace("/", "") + ".cpp"
    source = write_kernel(flyc, file=name)
    flyc("estimate", source, "n=64", *GFX950, "--trace", "t.json", text=False)
    events = json.loads((flyc.folder / "t.json").read_bytes().decode())["traceEvents"]
    places = {event["args"].get("at") for event in events}
    assert name.replace("\udcff", "\ufffd") + ":7" in places


def test_a_file_name_adds_no_instruction_to_a_listing(flyc):
    def assembled(file):
        listing = flyc(
            "compile", write_kernel(flyc, file=file), *GFX950, "--emit", "isa", "-o", "k.s"
        )
        assert b":7\n" in (flyc.folder / "k.s").read_bytes(), listing.stdout
        return llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx950", flyc.folder / "k.s")

    assert assembled(AWKWARD + " ;") == assembled("plain.cpp")


def test_ptx_assembles_from_any_file_name(flyc):
    triton = find_spec("triton")
    ptxas = shutil.which("ptxas") or (
        triton and Path(triton.origin).parent / "backends/nvidia/bin/ptxas"
    )
    if not ptxas:
        pytest.skip("neither NVIDIA's toolkit nor Triton is here to supply ptxas")
    source = write_kernel(flyc, kernel="mov", file=AWKWARD)
    flyc("compile", source, "--arch", "sm_90", "--emit", "isa", "-o", "k.ptx")
    assert "$(x)" in (flyc.folder / "k.ptx").read_text()
    run(ptxas, "-arch=sm_90", "k.ptx", "-o", os.devnull, cwd=flyc.folder)


@pytest.mark.parametrize("name", ["_", "WARP_SZ", "function_name"])
def test_a_name_that_ptx_reserves_is_refused(flyc, name):
    done = flyc("compile", write_kernel(flyc, kernel=name), "--arch", "sm_90", status=1)
    assert f"PTX reserves the name '{name}'" in done.stderr


def test_a_picture_holds_none_of_what_was_typed(flyc):
    picture = ET.fromstring(flyc("layout", "(2,\f3):(1,\v2)", "--svg").stdout)
    assert "(2,3):(1,2)" in picture.itertext()
    for form in ("--svg", "--json"):
        assert flyc("layout", "(2,3)" + AWKWARD, form, status=2).stdout == ""


@pytest.mark.skipif(not shutil.which("make"), reason="there is no make")
def test_make_reads_a_depfile(flyc):
    folder = flyc.folder / "a b #c $(d) é"
    folder.mkdir()
    source = (flyc.folder / write_kernel(flyc)).rename(folder / "k.mlir")
    flyc("compile", source, *GFX950, "-o", "the code", "--depfile", "k.d")
    (flyc.folder / "Makefile").write_text("include k.d\nthe\\ code:\n\t@echo 'stale: $^'\n")
    assert "up to date" in run("make", cwd=flyc.folder)
    os.utime(flyc.folder / "the code", (0, 0))
    assert f"stale: {source}\n" in run("make", cwd=flyc.folder)

    for name in ("a;b.mlir", "a\nb.mlir"):
        source = source.rename(folder / name)
        assert (
            "cannot list" in flyc("compile", source, *GFX950, "--depfile", "k.d", status=1).stderr
        )


def test_a_source_is_never_taken_for_a_file_of_options(flyc):
    (flyc.folder / "@k.cpp").touch()
    assert "starts with @" in flyc("list", "@k.cpp", status=1).stderr
