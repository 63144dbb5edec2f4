"""The tuner, the benchmark and the gate. Each returns the report of its command's `--json`.

They run in a process of their own, so a candidate that faults the GPU cannot harm this one.
"""

from __future__ import annotations

import functools
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from . import _tensors
from ._kernel import PLUGIN_SUFFIXES
from ._runtime import Error, UsageError
from ._settings import refuse_clashes, settings_from

Input = str | os.PathLike[str]
_Arguments = ParamSpec("_Arguments")
_Report = TypeVar("_Report")


def _word(name: str, value: object) -> str:
    values = value if isinstance(value, list | tuple) else [value]
    return f"{name}={','.join(map(_tensors.dtype_name, values))}"


def _options(**options: object) -> list[str]:
    given = {name.replace("_", "-"): value for name, value in options.items()}
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if value is not None and value is not False
    ]


def _run(command: str, options: list[str], words: Sequence[Input]) -> Any:
    """Passes the command's progress on to standard error, and raises its error."""
    line = [Path(__file__).parent / "bin" / "flyc", command, "--json", *options, "--", *words]
    error = ""
    with tempfile.TemporaryFile() as report:
        with subprocess.Popen(
            line, stdout=report, stderr=subprocess.PIPE, errors="replace"
        ) as process:
            for text in process.stderr or ():
                if error or re.match(r"\S.*: error: ", text):
                    error += text.removeprefix("flyc: error: ")
                else:
                    print(text, end="", file=sys.stderr)
        if process.returncode in (0, 1) and not error:
            report.seek(0)
            return json.load(report)
    kind = UsageError if process.returncode == 2 else Error
    raise kind(error.strip() or f"flyc {command} ended with status {process.returncode}")


def _setting_names(source: Input, kernel: object) -> set[str]:
    """Only those of a registered kernel. Nothing else has a default that could hide a clash."""
    source = os.fspath(source)
    if source.lower().endswith(PLUGIN_SUFFIXES):
        listed = [k for k in _run("list", [], [source])["kernels"] if kernel in (None, k["name"])]
    else:
        listed = [k for k in _run("list", [], [])["kernels"] if k["name"] == source]
    return {each["name"] for k in listed for each in k["parameters"] + k["sizes"] + k["scalars"]}


def _refusing_clashes(function: Callable[_Arguments, _Report]) -> Callable[_Arguments, _Report]:
    """From outside, since the function cannot tell an option's default from one that was given."""
    parameters = inspect.signature(function).parameters.values()
    options = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]

    @functools.wraps(function)
    def checked(*sources: _Arguments.args, **keywords: _Arguments.kwargs) -> _Report:
        given = [option for option in options if keywords.get(option) is not None]
        if given and "settings" not in given:
            for source in sources:
                if isinstance(source, str | os.PathLike):
                    names = _setting_names(source, keywords.get("kernel"))
                    refuse_clashes(os.fspath(source), names, given)
        return function(*sources, **keywords)

    return checked


@_refusing_clashes
def tune(
    source: Input,
    /,
    *,
    kernel: str | None = None,
    arch: str | None = None,
    device: int | None = None,
    model: bool = False,
    workloads: bool = False,
    limit: int | None = None,
    cold: bool = False,
    check: bool = True,
    even_if_busy: bool = False,
    table: Input | None = None,
    compile_to: Input | None = None,
    settings: Mapping[str, object] | None = None,
    **params: object,
) -> list[dict[str, Any]]:
    """Tunes a library kernel, a C++ file or a folder of candidates: a report for each problem.

    `params`, or else `settings`, are sizes and parameters, as for `flyc.kernel`; a list narrows a
    tuned parameter's values. Unless `table` sends them elsewhere, kernels that are made from now on
    use the results.
    """
    options = _options(
        kernel=kernel,
        arch=arch,
        device=device,
        model=model,
        workloads=workloads,
        limit=limit,
        cold=cold,
        no_check=not check,
        even_if_busy=even_if_busy,
        output=table,
        compile_to=compile_to,
    )
    words = [source, *(_word(*each) for each in settings_from(settings, params).items())]
    reports: list[dict[str, Any]] = _run("tune", options, words)
    return reports


@_refusing_clashes
def bench(
    a: Input,
    b: Input | None = None,
    /,
    *,
    vs: Mapping[str, object] | None = None,
    kernel: str | None = None,
    arch: str | None = None,
    device: int | None = None,
    model: bool = False,
    rounds: int | None = None,
    milliseconds: int | None = None,
    cold: bool = False,
    check: bool = True,
    even_if_busy: bool = False,
    settings: Mapping[str, object] | None = None,
    **params: object,
) -> dict[str, Any]:
    """Times a kernel or an artifact's file: alone, or against `b` or the settings in `vs`."""
    options = _options(
        kernel=kernel,
        arch=arch,
        device=device,
        model=model,
        rounds=rounds,
        milliseconds=milliseconds,
        cold=cold,
        no_check=not check,
        even_if_busy=even_if_busy,
    )
    options += [f"--vs={_word(*setting)}" for setting in (vs or {}).items()]
    if b is not None:
        options.append(f"--vs={os.fspath(b)}")
    words = [a, *(_word(*each) for each in settings_from(settings, params).items())]
    report: dict[str, Any] = _run("bench", options, words)
    return report


def gate(goldens: Input, /, *sources: Input, update: bool = False) -> dict[str, Any]:
    """Holds kernels' workloads to their goldens. The report's "passed" has the verdict."""
    report: dict[str, Any] = _run("gate", _options(update=update), [goldens, *sources])
    return report
