"""Kernels as PyTorch operators."""

import itertools

import pytest
import torch

import flyc.torch
from flyc._runtime import Formula


@pytest.fixture(scope="module")
def axpy(load, emulator):
    return flyc.torch.register("flyc_test::axpy", load("axpy"))


def test_opcheck(axpy, load):
    torch.library.opcheck(axpy, (torch.randn(100), torch.randn(100), 2.0))
    sums = flyc.torch.register("flyc_test::sums", load("negated_sums"))
    torch.library.opcheck(sums, (torch.randint(9, (5, 80), dtype=torch.int32)[:, 8:72],))


def test_one_compiled_graph_serves_every_size(axpy):
    graphs = []

    def count(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    @torch.compile(fullgraph=True, dynamic=True, backend=count)
    def model(x):
        return torch.ops.flyc_test.axpy(x + 1, axpy(x, x, 2.0), 4.0) - 1

    for n in (10, 333):
        x = torch.randint(-99, 99, (n,)).float()
        assert model(x).equal(7 * x + 3)
    assert len(graphs) == 1


def test_a_refusal_keeps_its_message(axpy):
    with pytest.raises(ValueError, match="axpy: n is 3 in a but 4 in b"):
        axpy(torch.ones(3), torch.ones(4), 1.0)


def test_tracing_gives_the_real_shape_and_strides(load):
    gemm = flyc.torch.register("flyc_test::gemm", load("gemm"))
    with torch.device("meta"):
        a = torch.empty(33, 64, dtype=torch.bfloat16)
        b, scales = torch.empty(100, 32, dtype=torch.uint8), torch.empty(100, 2, dtype=torch.uint8)
    c = gemm(a, b, scales, 2)
    assert (c.dtype, c.shape, c.stride()) == (torch.bfloat16, (33, 100), (104, 1))


@pytest.mark.parametrize(
    "text",
    [f"a {op} b" for op in ("+", "-", "*", "/", "%", "==", "!=", "<", ">=", "&&", "||")]
    + ["ceildiv(a, b)", "min(a, b)", "max(a, b)", "select(a, b, 9)"],
)
def test_formulas_mean_the_same_in_python_and_cpp(text):
    formula = Formula(text)
    for a, b in itertools.product(
        (-(2**31), -7, -6, -1, 0, 1, 6, 7, 2**32 - 1), (-(2**31), -3, -1, 1, 3, 7, 2**31 - 1)
    ):
        assert flyc.torch._evaluate(formula, {"a": a, "b": b}) == formula.evaluate({"a": a, "b": b})
