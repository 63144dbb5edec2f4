"""Kernels, and the four places that they come from: the library, C++, dialect text, artifacts."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from . import _runtime, _tensors
from ._lazy import require_compiler
from ._runtime import ArgumentError, Artifact, Plan, UsageError

if TYPE_CHECKING:
    from ._compiler import Program, Source

_PLUGIN_SUFFIXES = (".cpp", ".cc", ".cxx", ".so")

# What `load` has registered. It hides a library kernel of the same name.
_loaded: dict[str, Source] = {}


class CompileWarning(UserWarning):
    """The host compiler or the checker has something to say, short of an error."""


class Kernel(_runtime.Launcher):
    """An operation to call with tensors and numbers, by position or by name.

    Outputs that are left out are allocated, and all outputs are returned. `stream=` overrides the
    framework's current stream. Get one from `kernel`, `load` or `parse`.
    """

    def __init__(self, name: str, arch: str | None, selectors: Sequence[str] = ()) -> None:
        self.name = name
        self.arch = arch or os.environ.get("FLYC_EMULATE", "").partition(":")[0] or "gfx950"
        """The target that host tensors emulate, and the default of the methods here."""
        super().__init__(self.arch, selectors)

    def signature(self, arch: str | None = None) -> Plan:
        """What a call takes. This generates no code."""
        raise NotImplementedError

    def compile(self, arch: str | None = None, /, **sizes: int) -> Artifact:
        """The code that a call with these sizes would run. It needs no GPU."""
        raise NotImplementedError

    def emit(self, stage: str, arch: str | None = None, /, **sizes: int) -> str:
        """The text at a stage on the way to that code: "fly", "rocdl" or "llvm"."""
        raise UsageError(f"{self.name} is already compiled; flyc.disassemble shows its code")

    def __repr__(self) -> str:
        return f"<flyc.Kernel {self.name}>"


class _CompiledKernel(Kernel):
    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact.plan.name, artifact.plan.arch)
        self._artifact = artifact

    def signature(self, arch: str | None = None) -> Plan:
        return self.compile(arch).plan

    def compile(self, arch: str | None = None, /, **sizes: int) -> Artifact:
        if arch not in (None, self.arch):
            raise ArgumentError(f"{self.name} was compiled for {self.arch}, not for {arch}")
        return self._artifact


class _TracedKernel(Kernel):
    def __init__(
        self,
        name: str,
        arch: str | None,
        trace: Callable[[str, dict[str, int]], Program],
        selectors: Sequence[str],
        allow: Sequence[str],
        strict: bool,
    ) -> None:
        super().__init__(name, arch, selectors)
        self._trace = trace
        self._allow = allow
        self._strict = strict
        self._warned: set[str] = set()

    def signature(self, arch: str | None = None) -> Plan:
        return self._trace(arch or self.arch, {}).signature()

    def compile(self, arch: str | None = None, /, **sizes: int) -> Artifact:
        program = self._trace(arch or self.arch, sizes)
        artifact, findings = program.compile(self._allow, self._strict)
        for text in map(str, findings):
            if text not in self._warned:
                self._warned.add(text)
                warnings.warn(text, CompileWarning, stacklevel=2)
        return artifact

    def emit(self, stage: str, arch: str | None = None, /, **sizes: int) -> str:
        return self._trace(arch or self.arch, sizes).emit(stage)


def as_settings(values: dict[str, Any]) -> dict[str, str]:
    return {name: _tensors.dtype_name(value) for name, value in values.items()}


@functools.cache
def _library() -> dict[str, Source]:
    require_compiler()
    from . import _compiler

    return {source.name: source for source in _compiler.library()}


def _configure(
    sources: dict[str, Source],
    name: str,
    /,
    *,
    arch: str | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
    **params: Any,
) -> Kernel:
    from . import _compiler

    _compiler.check_name(name, list(sources))
    source, settings = sources[name], as_settings(params)
    source.check_names(settings)

    def trace(target: str, sizes: dict[str, int]) -> Program:
        source.check_names(as_settings(sizes))
        return source.trace(target, as_settings(sizes) | settings)

    selectors = [size for size in source.selectors if size not in settings]
    return _TracedKernel(name, arch, trace, selectors, allow, strict)


def kernels() -> dict[str, str]:
    """The summary of each kernel that `kernel` knows, by name."""
    return {name: source.summary for name, source in (_library() | _loaded).items()}


def kernel(
    name: str,
    /,
    *,
    arch: str | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
    **params: Any,
) -> Kernel:
    """A library kernel, or one that `load` has added. It compiles at its first call.

    `params` are its compile-time parameters; those left out are chosen from the sizes of each call.
    `arch` is the target that host tensors emulate: by default FLYC_EMULATE's, or else gfx950.
    `allow` lists findings that do not fail the compile, and `strict` makes warnings fail it.
    """
    return _configure(_library() | _loaded, name, arch=arch, allow=allow, strict=strict, **params)


def parse(
    text: str,
    /,
    *,
    file_name: str = "<text>",
    arch: str | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
) -> Kernel:
    """A kernel from the text of the fly dialect. The options are those of `kernel`."""
    require_compiler()
    from . import _compiler

    def trace(target: str, sizes: dict[str, int]) -> Program:
        return _compiler.Program.parse(text, os.fsencode(file_name), target)

    parsed = _TracedKernel(file_name, arch, trace, (), allow, strict)
    parsed.name = parsed.signature().name
    return parsed


def _load_plugin(path: str, name: str | None, /, flags: Sequence[str] = (), **rest: Any) -> Kernel:
    require_compiler()
    from . import _compiler

    found, printed = _compiler.load_plugin(os.fsencode(path), list(map(os.fsencode, flags)))
    if printed:
        warnings.warn(printed, CompileWarning, stacklevel=3)
    sources = {source.name: source for source in found}
    _loaded.update(sources)
    return _configure(sources, name or found[0].name, **rest)


def load(
    source: str | os.PathLike[str] | Artifact, name: str | None = None, /, **options: Any
) -> Kernel:
    """A kernel from a C++ source, a plugin, a `.mlir` file, or an artifact or its file.

    C++ and plugins register all their kernels, so that `kernel` finds them; the result is the one
    called `name`, or else the first. They take the options of `kernel`, and `flags` for the host
    compiler. An artifact takes no options, and needs no compiler.
    """
    if not isinstance(source, Artifact):
        source = os.fspath(source)
        if source.lower().endswith(_PLUGIN_SUFFIXES):
            return _load_plugin(source, name, **options)

    if isinstance(source, str) and source.lower().endswith(".mlir"):
        require_compiler()
        from . import _compiler

        loaded = parse(_compiler.read_text(os.fsencode(source)), file_name=source, **options)
    elif options:
        raise UsageError(f"an artifact is already compiled, so {', '.join(options)} cannot be set")
    else:
        loaded = _CompiledKernel(Artifact.load(source) if isinstance(source, str) else source)
    if name not in (None, loaded.name):
        raise UsageError(f"{source} holds '{loaded.name}', not '{name}'")
    return loaded
