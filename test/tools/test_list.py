"""flyc list."""

import shlex


def test_lists_the_library_with_its_defaults(flyc):
    text = flyc("list").stdout
    kernels = flyc.json("list")["kernels"]
    assert {"vector_add", "gemm"} <= {kernel["name"] for kernel in kernels}
    for kernel in kernels:
        assert f"{kernel['name']}: {kernel['summary']}" in text
        for size in kernel["sizes"]:
            assert f"{size['name']}={size['default']}" in text


def test_describes_a_files_kernels(flyc, samples):
    scale = flyc.json("list", samples)["kernels"][0]
    assert scale["name"] == "scale"
    assert scale["parameters"][0] == {
        "name": "factor",
        "default": 2,
        "help": "what x is multiplied by",
        "choices": [],
        "candidates": [2, 3],
    }
    assert scale["sizes"] == [{"name": "n", "default": 3000, "help": ""}]
    assert "what x is multiplied by; tuned over 2, 3" in flyc("list", samples).stdout


def test_the_examples_that_it_prints_run(flyc, samples):
    for name in ("vector_add", samples):
        example = flyc("list", name).stdout.split("Examples:\n")[1].splitlines()[0]
        assert "PASS" in flyc(*shlex.split(example)[1:]).stdout


def test_a_mistyped_kernel_gets_the_nearest(flyc):
    assert "did you mean 'gemm'" in flyc("list", "gem", status=2).stderr
