"""What the commands make of sm_90 on a machine with no GPU."""

import pytest

NO_DRIVER = {"FLYC_CUDA_LIBRARY": "/nonexistent/libcuda.so.1"}


@pytest.fixture
def artifact(flyc):
    flyc("compile", "vector_add", "--arch", "sm_90", "-o", "add.hsaco")
    return "add.hsaco"


def test_each_stage_is_nvidias(flyc):
    def text(stage):
        return flyc("compile", "vector_add", "--arch", "sm_90", "--emit", stage).stdout

    assert "llvm.nvvm.read.ptx.sreg.tid.x" in text("nvvm")
    assert "ptx_kernel void @vector_add" in text("llvm")
    assert ".entry vector_add(" in text("isa")


@pytest.mark.parametrize("command", ["check", "stats", "diff"])
def test_readers_of_machine_code_say_what_to_use(flyc, artifact, command):
    files = [artifact] * (2 if command == "diff" else 1)
    message = flyc(command, *files, status=1).stderr
    assert "for an NVIDIA GPU" in message and "compute-sanitizer" in message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("estimate add.hsaco n=100", "the model does not cover"),
        ("estimate vector_add --arch sm_90", "the model does not cover"),
        ("run vector_add --emulate sm_90", "only AMD's targets are emulated"),
        ("run add.hsaco n=100", "cannot load NVIDIA's driver"),
        ("bench add.hsaco n=100", "cannot load NVIDIA's driver"),
        ("bench add.hsaco n=100 --model", "leave out --model"),
        ("tune softmax --arch sm_90", "cannot load NVIDIA's driver"),
    ],
)
def test_nothing_is_emulated_or_estimated(flyc, artifact, words, cause):
    message = flyc(*words.split(), status=1, env=NO_DRIVER).stderr
    assert "sm_90" in message and cause in message


def test_bench_names_the_device_that_it_found_instead(flyc, artifact):
    env = NO_DRIVER | {"FLYC_EMULATE": "gfx942"}
    assert "device 0 is gfx942" in flyc("bench", artifact, "n=100", status=1, env=env).stderr


def test_a_type_with_no_matrix_instruction_is_named(flyc):
    message = flyc("compile", "gemm", "dtype=int8", "--arch", "sm_90", status=1).stderr
    assert "sm_90" in message and "i8" in message
