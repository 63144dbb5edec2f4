"""The tuner, the benchmark and the gate. Each returns the report of its command's `--json`.

They run in a process of their own, so a candidate that faults the GPU cannot harm this one.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _tensors
from ._runtime import Error, UsageError

Input = str | os.PathLike[str]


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
    **settings: object,
) -> list[dict[str, Any]]:
    """Tunes a library kernel, a C++ file or a folder of candidates: a report for each problem.

    `settings` are sizes and parameters; a list narrows a tuned parameter's values. Unless `table`
    sends them elsewhere, kernels that are made from now on use the results.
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
    words = [source, *(_word(*setting) for setting in settings.items())]
    reports: list[dict[str, Any]] = _run("tune", options, words)
    return reports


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
    **settings: object,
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
    words = [a, *(_word(*setting) for setting in settings.items())]
    report: dict[str, Any] = _run("bench", options, words)
    return report


def gate(goldens: Input, /, *sources: Input, update: bool = False) -> dict[str, Any]:
    """Holds kernels' workloads to their goldens. The report's "passed" has the verdict."""
    report: dict[str, Any] = _run("gate", _options(update=update), [goldens, *sources])
    return report
