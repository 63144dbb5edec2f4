"""Looks into any AMD code object without running it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ._lazy import require_compiler
from ._runtime import Artifact, Error

if TYPE_CHECKING:
    from ._compiler import CheckReport, CodeObjectStats

CodeObject = Artifact | bytes | str | os.PathLike[str]


def _contents(code: CodeObject) -> bytes:
    if isinstance(code, Artifact | bytes):
        return bytes(code)
    try:
        return Path(code).read_bytes()
    except OSError as error:
        raise Error(f"cannot read {os.fspath(code)!r}: {error.strerror}") from error


def check(code: CodeObject) -> CheckReport:
    """Finds missing waits, hazards, spills and the like in an artifact, its bytes or its file."""
    require_compiler()
    from . import _compiler

    return _compiler.check(_contents(code))


def stats(code: CodeObject) -> CodeObjectStats:
    """Counts each kernel's registers, LDS and instructions."""
    require_compiler()
    from . import _compiler

    return _compiler.stats(_contents(code))


def disassemble(code: CodeObject, *, with_source: bool = False) -> str:
    """The machine code as text; `with_source` adds the author's lines as comments."""
    require_compiler()
    from . import _compiler

    return _compiler.disassemble(_contents(code), with_source)
