"""The installed package, used from another folder with no path into the checkout."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, Flyc

TARGETS = ("gfx942", "gfx950", "gfx1201", "gfx1250")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return Flyc(folder, (folder / "first").rename(folder / "moved à côté"))


def test_nothing_installed_points_back_at_the_checkout(installed):
    for file in (installed.build / "lib/cmake/flyc").iterdir():
        assert str(ROOT) not in file.read_text()
    for file in (installed.build / "bin/flyc", *installed.build.glob("lib/*.so")):
        assert str(ROOT) not in run("ldd", file) + run("readelf", "--dynamic", file)
    assert installed.json("doctor")["headers"]["path"] == str(installed.build / "include")


def test_no_library_exports_llvm(installed):
    libraries = list(installed.build.glob("lib/*.so"))
    assert len(libraries) == 3
    for library in libraries:
        exported = run("nm", "--dynamic", "--defined-only", "--demangle", library)
        assert re.findall(r".*\b(?:llvm::|mlir::|lld::|LLVM[A-Z]).*", exported) == []


def test_compiling_needs_no_other_program_and_no_rocm(installed):
    nowhere = dict.fromkeys(("PATH", "ROCM_PATH", "HIP_PATH", "FLYC_COMGR"), "/nonexistent")
    words = ("run", "vector_add", "--emulate", "gfx950", "--check", "--no-cache")
    done = installed(*words, env={**nowhere, "LD_DEBUG": "files"})
    assert "PASS" in done.stdout
    # The loader reports each program that starts, and each library that is looked for.
    assert done.stderr.count("transferring control") == 1
    assert "libflyc.so" in done.stderr
    assert "comgr" not in done.stderr


def test_a_cmake_project_runs_its_own_kernel_with_the_runtime_alone(installed):
    project = shutil.copytree(ROOT / "examples/own_kernel", installed.folder / "my projet été")
    kernel, header = project / "axpy.cpp", project / "en tête.h"
    kernel.write_text('#include "en tête.h"\n' + kernel.read_text(), "utf-8-sig", newline="\r\n")
    header.touch()
    build, env = project / "build", {**installed.env, "FLYC_CXX": "c++"}
    run("cmake", "-GNinja", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={installed.build}")
    run("cmake", "--build", build, env=env)

    program = build / "example_own_kernel"
    for arch in TARGETS:
        printed = run(program, env={**env, "FLYC_EMULATE": arch})
        assert printed == f"axpy on {arch}: 0 of 5003 elements are wrong\n"
    needed = run("ldd", program)
    assert "libflyc_runtime.so" in needed
    assert not any(name in needed for name in ("LLVM", "libflyc.so", "hipemu"))
    runtime = installed.build / "lib/libflyc_runtime.so"
    assert program.stat().st_size + runtime.stat().st_size < 1_000_000

    assert "no work to do" in run("ninja", "-C", build, "-n")
    os.utime(header)
    assert "Compiling kernel axpy" in run("ninja", "-C", build, "-n")


def test_the_compiler_and_the_kernel_library_link_as_imported_targets(installed):
    project = installed.folder / "jit"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(jit CXX)\n"
        "find_package(flyc REQUIRED COMPONENTS compiler kernels)\n"
        "add_executable(jit jit.cpp)\ntarget_link_libraries(jit PRIVATE flyc::kernels)\n"
    )
    (project / "jit.cpp").write_text(
        "#include <flyc/Jit.h>\n#include <flyc/Registry.h>\n#include <flyc/kernels/Library.h>\n"
        "int main() {\n  flyc::Registry library;\n  flyc::registerLibrary(library);\n"
        '  std::puts(compile(library.variant("vector_add", "gfx942")).plan().arch.c_str());\n}\n'
    )
    build = project / "build"
    run("cmake", "-GNinja", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={installed.build}")
    run("cmake", "--build", build)
    assert run(build / "jit", env=installed.env) == "gfx942\n"
