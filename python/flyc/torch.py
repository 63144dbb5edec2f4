"""Makes a kernel a PyTorch operator, which `torch.compile` and `torch.export` can trace.

gemm = flyc.torch.register("mylib::gemm", flyc.kernel("gemm"))
c = torch.compile(gemm, fullgraph=True)(a, b)
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _tensors
from ._kernel import Kernel
from ._runtime import ArgumentError, Device, Error, Formula, Parameter, Plan

__all__ = ["register"]

Size = Any
"""An int, or a torch.SymInt while tracing."""


def _divide(a: Any, b: Any) -> Any:
    """Truncates, as formulas do. Sizes are known not to be negative, so this adds no guard."""
    return a // b if (a >= 0) == (b > 0) else -(-a // b)


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - _divide(a, b) * b,
    "ceildiv": lambda a, b: (a + b - 1) // b if b > 0 else -(a // -b),
    "min": torch.sym_min,
    "max": torch.sym_max,
    "==": lambda a, b: 1 if a == b else 0,
    "!=": lambda a, b: 1 if a != b else 0,
    "<": lambda a, b: 1 if a < b else 0,
    "<=": lambda a, b: 1 if a <= b else 0,
}


def _evaluate(formula: Formula, sizes: dict[str, Size]) -> Any:
    """`Formula.evaluate` for sizes that may be symbolic."""

    def operand(index: int) -> Any:
        return _evaluate(formula.operands[index], sizes)

    match formula.op:
        case "constant":
            return formula.constant
        case "variable":
            return sizes[formula.variable]
        case "select":
            return operand(1 if operand(0) != 0 else 2)
        case "&&":
            return 1 if operand(0) != 0 and operand(1) != 0 else 0
        case "||":
            return 1 if operand(0) != 0 or operand(1) != 0 else 0
        case op:
            return _OPERATORS[op](operand(0), operand(1))


def _variables(formulas: Sequence[Formula]) -> set[str]:
    names = {formula.variable for formula in formulas if formula.op == "variable"}
    return names.union(*(_variables(formula.operands) for formula in formulas))


def _given_by(parameter: Parameter) -> set[str]:
    if parameter.kind == "scalar":
        return {parameter.name}
    return {extent.variable for extent in parameter.shape if extent.op == "variable"}


def _split(parameters: Sequence[Parameter]) -> tuple[list[Parameter], list[Parameter]]:
    """What the operator takes and what it returns. It takes an output that it could not size."""
    known = {
        name for p in parameters if p.kind not in ("out", "workspace") for name in _given_by(p)
    }
    returned = [p for p in parameters if p.kind == "out" and _variables(p.shape) <= known]
    taken = [p for p in parameters if p.kind != "workspace" and p not in returned]
    return taken, returned


def _is_mutated(parameter: Parameter) -> bool:
    return parameter.kind in ("out", "inout")


def _schema(taken: Sequence[Parameter], returned: Sequence[Parameter]) -> str:
    def type_of(index: int, parameter: Parameter) -> str:
        if parameter.kind != "scalar":
            return f"Tensor(a{index}!)" if _is_mutated(parameter) else "Tensor"
        if parameter.dtype == "boolean":
            return "bool"
        return "SymInt" if parameter.dtype[0] in "iu" else "float"

    arguments = ", ".join(f"{type_of(i, p)} {p.name}" for i, p in enumerate(taken))
    results = ", ".join("Tensor" for _ in returned)
    return f"({arguments}) -> {results if len(returned) == 1 else f'({results})'}"


def _read_sizes(name: str, taken: Sequence[Parameter], arguments: Sequence[Any]) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for parameter, argument in zip(taken, arguments, strict=True):
        if parameter.kind == "scalar":
            sizes[parameter.name] = argument
            continue
        if argument.dim() != len(parameter.shape):
            raise ArgumentError(
                f"{name}: {parameter.name} must be {parameter.dtype}{parameter.shape}, "
                f"but has {argument.dim()} axes"
            )
        shape = list(argument.shape)
        if parameter.dtype in ("f4e2m1", "i4"):
            shape[-1] *= 2
        for extent, size in zip(parameter.shape, shape, strict=True):
            if extent.op == "variable":
                sizes.setdefault(extent.variable, size)
    return sizes


def _signature(kernel: Kernel) -> Plan:
    """For PyTorch's GPU; or, if there is none that can run the kernel, for host tensors."""
    if torch.cuda.is_available():
        open_gpu = Device.open_cuda if torch.version.hip is None else Device.open
        with contextlib.suppress(Error):
            return kernel.signature(open_gpu(torch.cuda.current_device()).arch)
    return kernel.signature()


def register(name: str, kernel: Kernel) -> torch.library.CustomOpDef:
    """Defines the operator `name`, such as "mylib::gemm", and returns it.

    It takes the kernel's inputs and scalars in order, and returns its outputs. A tensor that the
    kernel updates, or an output whose shape the inputs do not fix, is an argument that it mutates.
    """
    parameters = _signature(kernel).parameters
    taken, returned = _split(parameters)
    if all(parameter.kind == "scalar" for parameter in taken):
        raise ArgumentError(f"{kernel.name} takes no tensor, so an operator would have no device")

    order = [parameter.name for parameter in parameters if parameter.kind != "workspace"]

    # The real call allocates this way too, so that the traced strides are the real ones.
    def allocate(arguments: Sequence[Any]) -> dict[str, torch.Tensor]:
        sizes = _read_sizes(kernel.name, taken, arguments)
        like = next(argument for argument in arguments if isinstance(argument, torch.Tensor))
        return {
            p.name: _tensors.empty(
                like, p.dtype, [_evaluate(extent, sizes) for extent in p.shape], p.stride_multiple
            )
            for p in returned
        }

    def as_result(outputs: dict[str, torch.Tensor]) -> Any:
        tensors = tuple(outputs.values())
        return tensors[0] if len(tensors) == 1 else tensors or None

    def run(*arguments: Any) -> Any:
        outputs = allocate(arguments)
        values = {p.name: value for p, value in zip(taken, arguments, strict=True)} | outputs
        # By position, since one of them may be called `stream`.
        kernel(*(values[name] for name in order))
        return as_result(outputs)

    mutated = [parameter.name for parameter in taken if _is_mutated(parameter)]
    op = torch.library.custom_op(name, run, mutates_args=mutated, schema=_schema(taken, returned))
    op.register_fake(lambda *arguments: as_result(allocate(arguments)))
    return op
