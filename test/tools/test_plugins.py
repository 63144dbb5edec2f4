"""Kernels from a user's .cpp source or .so plugin."""

import shutil
import subprocess

import pytest
from conftest import ROOT

AXPY = (ROOT / "examples/own_kernel/axpy.cpp").read_text()
ENTRY = b'extern "C" [[gnu::visibility("default")]] void flycRegister(void *) '
CHECK = ("--emulate", "gfx950", "--check")


def test_an_edit_to_the_source_or_a_header_is_seen_and_nothing_else_rebuilds(flyc):
    folder = flyc.folder / "my $(kernels); #1 é"
    folder.mkdir()
    source, header = folder / "-axpy.cpp", folder / "sign it.h"
    edited = '#include "sign it.h"\n' + AXPY.replace("* alpha +", "* alpha SIGN")
    source.write_bytes(edited.replace("\n", "\r\n").encode("utf-8-sig"))
    header.write_text("#define SIGN +\n")
    assert "PASS" in flyc("run", source, *CHECK).stdout

    # Neither compiler runs again, from any folder and at any size.
    assert "PASS" in flyc("run", "./-axpy.cpp", "n=9", *CHECK, "--cache-only", cwd=folder).stdout
    header.write_text("#define SIGN -\n")
    assert "no current build" in flyc("run", source, *CHECK, "--cache-only", status=1).stderr
    assert "FAIL" in flyc("run", source, *CHECK, status=1).stdout


@pytest.mark.parametrize("shadow", ["sign.h", "first/sign.h"])
def test_a_new_header_that_shadows_the_old_one_is_seen(flyc, shadow):
    for folder in ("first", "second"):
        (flyc.folder / folder).mkdir()
    edited = '#include "sign.h"\n' + AXPY.replace("* alpha +", "* alpha SIGN")
    (flyc.folder / "axpy.cpp").write_text(edited)
    (flyc.folder / "second/sign.h").write_text("#define SIGN +\n")
    command = ("list", "axpy.cpp", "-I", "first", "-I", "second")
    flyc(*command)
    (flyc.folder / "first/unrelated.h").touch()
    flyc(*command, env={"FLYC_CACHE": "only"})
    (flyc.folder / shadow).write_text("#error the nearer header\n")
    assert "the nearer header" in flyc(*command, status=1).stderr


def test_a_kernel_may_use_its_own_headers_and_the_librarys_host_side(flyc):
    (flyc.folder / "include").mkdir()
    (flyc.folder / "include/name.h").write_text("#include <flyc/kernels/Library.h>\n")
    (flyc.folder / "MINE.CC").write_text(
        "#include <flyc/Registry.h>\n#include <name.h>\n#warning mind this\n"
        'extern "C" void flycRegister(flyc::Registry &r) { flyc::declareLibrary(r); }\n'
    )
    done = flyc("list", "MINE.CC", "-I", "include", env={"FLYC_CXXFLAGS": "-DA='b c'"})
    assert "--kernel gemm" in done.stdout
    assert "mind this" in done.stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"\nint x = y;\n", "bad.cpp:2:"),
        (b"int main() {}\n", 'extern "C" void flycRegister'),
        (ENTRY + b"{}", "never calls registry.add"),
        (b"void gone();" + ENTRY + b"{ gone(); }", "gone()"),
        (ENTRY + b"{ throw 7; }", "not a std::exception"),
        ("int x;".encode("utf-16"), "bad.cpp is in UTF-16"),
    ],
)
def test_a_faulty_source_is_explained(flyc, contents, message):
    (flyc.folder / "bad.cpp").write_bytes(contents)
    assert message in flyc("run", "bad.cpp", *CHECK, status=1).stderr


def test_a_builder_error_names_the_authors_line(flyc):
    (flyc.folder / "axpy.cpp").write_text(AXPY.replace('k.in("x", f32', 'k.in("x", bf16'))
    line = next(n for n, text in enumerate(AXPY.splitlines(), 1) if "* alpha +" in text)
    assert f"axpy.cpp:{line}: error: " in flyc("run", "axpy.cpp", *CHECK, status=1).stderr


def test_a_missing_source_or_compiler_is_named(flyc):
    assert "cannot read none.cpp" in flyc("run", "none.cpp", status=1).stderr
    (flyc.folder / "axpy.cpp").write_text(AXPY)
    named = flyc("run", "axpy.cpp", env={"FLYC_CXX": "no-such-c++"}, status=1)
    assert "FLYC_CXX names 'no-such-c++'" in named.stderr
    none = flyc("run", "axpy.cpp", env={"PATH": str(flyc.folder), "CXX": ""}, status=1)
    assert "no C++ compiler was found" in none.stderr


def test_a_plugin_with_several_kernels_needs_a_choice(flyc, samples):
    shutil.copy(samples, flyc.folder / "mine.so")
    assert "PASS" in flyc("run", "mine.so", "--kernel", "scale", *CHECK).stdout
    assert "choose with --kernel from scale, " in flyc("run", "mine.so", status=2).stderr
    assert "did you mean 'scale'" in flyc("run", "mine.so", "--kernel", "scal", status=2).stderr


def test_what_is_not_a_current_plugin_is_refused(flyc, samples):
    def refusal():
        return flyc("list", "mine.so", status=1).stderr

    plugin = flyc.folder / "mine.so"
    plugin.write_bytes(samples.read_bytes()[:5000])
    assert "truncated" in refusal()
    plugin.write_text(AXPY)
    assert "not a shared library" in refusal()
    flyc("compile", "vector_add", "--arch", "gfx950", "-o", plugin)
    assert "is a code object" in refusal()
    old = "void flycRegister(void *r) {} int flycPluginVersion(void) { return 0; }"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", plugin]
    subprocess.run(command, input=old, text=True, check=True)
    assert "built for version 0" in refusal()
