"""Kernels, and the four places that they come from: the library, C++, dialect text, artifacts."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _runtime
from ._lazy import require_compiler
from ._runtime import ArgumentError, Artifact, Plan, UsageError
from ._settings import Strings, as_settings, as_strings, refuse_clashes, settings_from

if TYPE_CHECKING:
    from ._compiler import Program, Source

PLUGIN_SUFFIXES = (".cpp", ".cc", ".cxx", ".so")
_STAGES = ("fly", "rocdl", "nvvm", "llvm", "isa")

# What `load` has registered. For `kernel`, it hides a library kernel of the same name.
_loaded: dict[str, Source] = {}


class CompileWarning(UserWarning):
    """The host compiler or the checker has something to say, short of an error."""


class Kernel(_runtime.Launcher):
    """An operation to call with tensors and numbers, by position or by name.

    Outputs that are left out are allocated, and all outputs are returned. `stream=` overrides the
    framework's current stream, so an argument of that name goes by position. Get one from `kernel`,
    `load` or `parse`.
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
        """That code as text: "isa", or the earlier stage "fly", "rocdl", "nvvm" or "llvm"."""
        require_compiler()
        from . import _compiler

        _compiler.check_name("stage", stage, _STAGES)
        if stage == "isa":
            return _compiler.isa(self.compile(arch, **sizes))
        return self._program(arch, sizes).emit(stage)

    def _program(self, arch: str | None, sizes: dict[str, int]) -> Program:
        raise UsageError(f'{self.name} is already compiled, so it can emit only "isa"')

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
        allow: Strings,
        strict: bool,
    ) -> None:
        super().__init__(name, arch, selectors)
        self._trace = trace
        self._allow = as_strings("allow", allow)
        self._strict = strict
        self._warned: set[str] = set()

    def signature(self, arch: str | None = None) -> Plan:
        return self._program(arch, {}).signature()

    def compile(self, arch: str | None = None, /, **sizes: int) -> Artifact:
        artifact, findings = self._program(arch, sizes).compile(self._allow, self._strict)
        for text in map(str, findings):
            if text not in self._warned:
                self._warned.add(text)
                warnings.warn(text, CompileWarning, stacklevel=2)
        return artifact

    def _program(self, arch: str | None, sizes: dict[str, int]) -> Program:
        return self._trace(arch or self.arch, sizes)


@functools.cache
def _library() -> dict[str, Source]:
    require_compiler()
    from . import _compiler

    return {source.name: source for source in _compiler.library()}


def _configure(
    sources: dict[str, Source],
    name: str,
    callers_options: dict[str, Any],
    /,
    *,
    arch: str | None = None,
    allow: Strings | None = None,
    strict: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    **params: Any,
) -> Kernel:
    """An option is None unless it was given."""
    from . import _compiler

    _compiler.check_name("kernel", name, list(sources))
    source, fixed = sources[name], as_settings(settings_from(settings, params))
    if settings is None:
        options = callers_options | {"arch": arch, "allow": allow, "strict": strict}
        given = [option for option, value in options.items() if value is not None]
        refuse_clashes(name, source.setting_names, given)
    source.check_names(fixed)

    def trace(target: str, sizes: dict[str, int]) -> Program:
        source.check_names(as_settings(sizes))
        return source.trace(target, as_settings(sizes) | fixed)

    selectors = [size for size in source.selectors if size not in fixed]
    return _TracedKernel(name, arch, trace, selectors, allow or (), bool(strict))


@functools.lru_cache(maxsize=None, typed=True)
def _shared_kernel(name: str, /, **options: Any) -> Kernel:
    return _configure(_library(), name, {}, **options)


def library_kernel(name: str, /, **options: Any) -> Kernel:
    """For the package's own functions: made once for its options, and hidden by no plugin."""
    if "allow" in options:
        options["allow"] = as_strings("allow", options["allow"])
    return _shared_kernel(name, **options)


def kernels() -> dict[str, str]:
    """The summary of each kernel that `kernel` knows, by name."""
    return {name: source.summary for name, source in (_library() | _loaded).items()}


def kernel(
    name: str,
    /,
    *,
    arch: str | None = None,
    allow: Strings | None = None,
    strict: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    **params: Any,
) -> Kernel:
    """A library kernel, or one that `load` has added. It compiles at its first call.

    `params` are its compile-time parameters; those left out are chosen from the sizes of each call.
    `settings` holds them instead, whatever their names; without it, a keyword that names both an
    option and a parameter is refused.
    `arch` is the target that host tensors emulate: by default FLYC_EMULATE's, or else gfx950.
    `allow` lists findings that do not fail the compile, and `strict` makes warnings fail it.

    "gemm" takes weights from `flyc.host.shuffle_weights`. Plain ones have the same shape, so they
    give a wrong product and no error, unless you say `preshuffled=False`.
    """
    options: dict[str, Any] = {"arch": arch, "allow": allow, "strict": strict, "settings": settings}
    return _configure(_library() | _loaded, name, {}, **options, **params)


def parse(
    text: str,
    /,
    *,
    file_name: str = "<text>",
    arch: str | None = None,
    allow: Strings = (),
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


def _load_plugin(
    path: str, name: str | None, /, flags: Strings | None = None, **rest: Any
) -> Kernel:
    require_compiler()
    from . import _compiler

    words = () if flags is None else as_strings("flags", flags)
    found, printed = _compiler.load_plugin(os.fsencode(path), list(map(os.fsencode, words)))
    if printed:
        warnings.warn(printed, CompileWarning, stacklevel=3)
    sources = {source.name: source for source in found}
    _loaded.update(sources)
    return _configure(sources, name or found[0].name, {"flags": flags}, **rest)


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
        if source.lower().endswith(PLUGIN_SUFFIXES):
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
