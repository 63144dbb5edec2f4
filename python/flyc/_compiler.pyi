from collections.abc import Mapping, Sequence

from ._runtime import Artifact, Plan

class Program:
    """An operation in the fly dialect, for one target."""

    @staticmethod
    def parse(text: str, file_name: bytes, arch: str) -> Program: ...
    def signature(self) -> Plan: ...
    def emit(self, stage: str) -> str: ...
    def compile(self, allow: Sequence[str], strict: bool) -> tuple[Artifact, list[Finding]]:
        """Goes through the cache. The findings are those that did not fail the compile."""

class Source:
    """A registered kernel."""

    name: str
    summary: str
    selectors: list[str]
    """The sizes on which its configuration may depend."""
    setting_names: list[str]
    """Its parameters and sizes."""

    def check_names(self, settings: Mapping[str, str]) -> None: ...
    def trace(self, arch: str, settings: Mapping[str, str]) -> Program: ...

def library() -> list[Source]: ...
def load_plugin(path: bytes, flags: Sequence[bytes]) -> tuple[list[Source], str]:
    """Its kernels, and what the host compiler printed."""

def read_text(path: bytes) -> str: ...
def check_name(what: str, name: str, valid: Sequence[str]) -> None: ...
def isa(artifact: Artifact) -> str:
    """The disassembly with source lines, or the PTX."""

class Finding:
    """It prints as a diagnostic."""

    id: str
    is_error: bool
    kernel: str
    address: int | None
    instruction: str
    file: str
    line: int
    message: str
    notes: list[str]

class CheckReport:
    arch: str
    kernels: list[str]
    findings: list[Finding]
    unanalysed: list[str]
    has_errors: bool

class InstructionMix:
    """The classes from `matrix` to `other` add up to `total`."""

    total: int
    matrix: int
    valu: int
    salu: int
    smem: int
    lds: int
    vmem: int
    waitcnt: int
    nop: int
    barrier: int
    branch: int
    other: int
    transcendental: int
    agpr_moves: int
    loads_to_lds: int
    scratch_accesses: int
    nop_wait_states: int
    opcodes: dict[str, int]

class LoopStats:
    address: int
    steady_path: InstructionMix
    body: InstructionMix

class RegisterCounts:
    vgprs: int
    agprs: int
    sgprs: int

class KernelStats:
    name: str
    wave_size: int
    code_bytes: int
    declared: RegisterCounts
    used: RegisterCounts
    vgpr_spills: int
    sgpr_spills: int
    lds_bytes: int
    scratch_bytes: int
    occupancy: int
    occupancy_limit: str
    loops: int
    waterfall_loops: int
    undecoded_words: int
    instructions: InstructionMix
    hot_loop: LoopStats | None

class CodeObjectStats:
    arch: str
    kernels: list[KernelStats]

def check(code_object: bytes, /) -> CheckReport: ...
def stats(code_object: bytes, /) -> CodeObjectStats: ...
def disassemble(code_object: bytes, with_source: bool, /) -> str: ...
