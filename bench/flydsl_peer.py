"""Compiles the kernels of flydsl_kernels/ for gfx950, with no GPU and no ROCm."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flydsl.compiler as flydsl
import flydsl.expr as fx
from flydsl._mlir import ir
from flydsl._mlir.dialects import gpu
from flydsl_kernels import attention, gemm, rows

TARGET = "gfx950"


@dataclass
class Case:
    launcher: Any
    arguments: tuple[Any, ...]  # Only their types matter, except for the launcher's constants.


@dataclass
class Compiled:
    code: bytes
    symbol: str
    threads: int
    scratch_bytes: int


def cases(n: int = 4096, k: int = 4096) -> dict[str, Case]:
    """With the names, tiles and waves of Triton's cases. The GEMMs are for this N and K."""
    f32, bf16, words = (
        flydsl.from_c_void_p(dtype, None, assumed_align=16)
        for dtype in (fx.Float32, fx.BFloat16, fx.Int32)
    )

    def product(dtype: str, tile: int, waves: int) -> Case:
        return Case(gemm.gemm, (words, words, words, words, bf16, 0, dtype, n, k, tile, waves))

    return {
        "vadd": Case(rows.add, (f32, f32, f32, 0)),
        "softmax": Case(rows.softmax, (bf16, bf16, 0)),
        "rmsnorm": Case(rows.rmsnorm, (bf16, bf16, bf16, 0.0, 0)),
        "gemm_bf16_128": product("bf16", 128, 4),
        "gemm_bf16_256": product("bf16", 256, 8),
        "gemm_fp8": product("fp8", 256, 8),
        "gemm_mxfp4": product("mxfp4", 256, 8),
        "attn_causal": Case(attention.attention, (bf16, bf16, bf16, bf16, 0, 0.0, 0)),
    }


def environment(folder: Path, linker: Path) -> dict[str, str]:
    """The variables to compile under. FlyDSL looks for its linker in a ROCm folder, made here."""
    (folder / "llvm/bin").mkdir(parents=True)
    (folder / "llvm/bin/ld.lld").symlink_to(linker)
    return {
        "ROCM_PATH": str(folder),
        "ARCH": TARGET,
        "FLYDSL_GPU_ARCH": TARGET,
        "COMPILE_ONLY": "1",
        "FLYDSL_RUNTIME_ENABLE_CACHE": "0",
    }


def compile_case(case: Case) -> Any:
    """Compiles afresh, and gives FlyDSL's artifact."""
    case.launcher._mem_cache.clear()  # No setting turns this one off.
    case.launcher(*case.arguments)
    (artifact,) = case.launcher._mem_cache.values()
    return artifact


def unpack(artifact: Any) -> Compiled:
    """FlyDSL keeps the code object inside the text of its host module."""
    with ir.Context():
        module = ir.Module.parse(artifact.ir)
        (binary,) = (op for op in module.body if isinstance(op, gpu.BinaryOp))
        (code,) = map(gpu.ObjectAttr, binary.objects)
        image, kernels = code.object, str(code.kernels)  # The latter has no Python interface.

    def field(pattern: str) -> str:
        (value,) = re.findall(pattern, kernels)
        return str(value)

    return Compiled(
        image,
        symbol=field(r'kernel_metadata<"(\w+)"'),
        threads=int(field(r"max_flat_workgroup_size = (\d+)")),
        scratch_bytes=int(field(r"private_segment_fixed_size = (\d+)")),
    )
