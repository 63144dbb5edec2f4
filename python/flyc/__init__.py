"""Compile and run AMD GPU kernels.

    gemm = flyc.kernel("gemm")
    b = flyc.host.shuffle_weights(w)  # plain weights need preshuffled=False, and nothing checks
    c = gemm(a, b)  # on the tensors' GPU or, for host tensors, on the emulator

Importing this starts no driver, and loads neither the compiler nor any tensor framework.
"""

from pathlib import Path

from . import host
from ._inspect import check, disassemble, stats
from ._kernel import CompileWarning, Kernel, kernel, kernels, load, parse
from ._runtime import (
    Arena,
    ArenaLayout,
    ArgumentError,
    Array,
    Artifact,
    Device,
    Error,
    Event,
    Graph,
    Plan,
    Profile,
    Stream,
    UsageError,
)
from ._runtime import version as __version__
from .attention import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache
from .mega_moe import MegaMoe
from .moe import fused_moe, moe_sort, topk_gating
from .tuning import bench, gate, tune

prefix = Path(__file__).parent
"""The folder that holds `bin`, `lib` and `include`. Give it to CMake as CMAKE_PREFIX_PATH."""

__all__ = [
    "Arena",
    "ArenaLayout",
    "ArgumentError",
    "Array",
    "Artifact",
    "CompileWarning",
    "Device",
    "Error",
    "Event",
    "Graph",
    "Kernel",
    "MegaMoe",
    "Plan",
    "Profile",
    "Stream",
    "UsageError",
    "__version__",
    "bench",
    "check",
    "disassemble",
    "flash_attn_func",
    "flash_attn_varlen_func",
    "flash_attn_with_kvcache",
    "fused_moe",
    "gate",
    "host",
    "kernel",
    "kernels",
    "load",
    "moe_sort",
    "parse",
    "prefix",
    "stats",
    "topk_gating",
    "tune",
]
