"""Cold compile times of flyc, Triton and FlyDSL for gfx950, on the same operations and tiles.

    pip install flydsl==0.5.0
    python bench/compile_speed.py

Each time runs from the kernel's source to a linked code object, with every cache bypassed, in a
process that has compiled that kernel before. It is CPU time, a linker's process included, and the
median of the rounds. The three compilers take turns. flyc's time includes its checker.
"""

import argparse
import os
import resource
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton_peer

import flyc

TARGET = "gfx950"
SIZE = 4096
Compile = Callable[[], object]


def gemm(dtype: str, tile: int, depth: int) -> tuple[str, dict[str, Any]]:
    tiles = {"tile_m": tile, "tile_n": tile, "tile_k": depth, "k_multiple": depth}
    return "gemm", {"dtype": dtype, "stages": 2, **tiles}


ROW = {"threads": 256, "vectors": 2, "n_multiple": 16, "path": "registers"}
# By the name of Triton's case, whose tiles these are.
OURS: dict[str, tuple[str, dict[str, Any]]] = {
    "vadd": ("vector_add", {}),
    "softmax": ("softmax", ROW),
    "rmsnorm": ("rmsnorm", ROW),
    "gemm_bf16_128": gemm("bf16", 128, 64),
    "gemm_bf16_256": gemm("bf16", 256, 64),
    "gemm_fp8": gemm("fp8", 256, 128),
    "gemm_mxfp4": gemm("mxfp4", 256, 256),
    "attn_causal": ("attention", {"D": 128, "causal": True, "tile_q": 256, "tile_keys": 64}),
}


def prepare_caches_and_linker(folder: Path) -> None:
    """FlyDSL runs the linker that it finds in a ROCm folder, so this makes one."""
    linker = shutil.which("ld.lld-22") or shutil.which("ld.lld")
    if linker is None:
        sys.exit("FlyDSL needs ld.lld on the path")
    (folder / "llvm/bin").mkdir(parents=True)
    (folder / "llvm/bin/ld.lld").symlink_to(linker)
    os.environ.update(
        FLYC_CACHE="off",
        TRITON_CACHE_DIR=str(folder / "triton"),
        ROCM_PATH=str(folder),
        ARCH=TARGET,
        FLYDSL_GPU_ARCH=TARGET,
        COMPILE_ONLY="1",
        FLYDSL_RUNTIME_ENABLE_CACHE="0",
    )


def with_flyc(name: str) -> Compile:
    kernel, settings = OURS[name]
    return lambda: flyc.kernel(kernel, **settings).compile(TARGET)


def with_triton(name: str) -> Compile:
    case = triton_peer.cases(TARGET)[name]
    return lambda: triton_peer.compile_case(case, TARGET)


def with_flydsl(name: str) -> Compile | None:
    import flydsl_kernels as peers

    floats, halves = torch.zeros(SIZE), torch.zeros(SIZE, dtype=torch.bfloat16)
    calls: dict[str, tuple[Any, ...]] = {
        "vadd": (peers.add, floats, floats, floats, 1),
        "softmax": (peers.softmax, halves, halves, 1),
        "rmsnorm": (peers.rmsnorm, halves, halves, halves, 1),
        "gemm_bf16_128": (peers.gemm, halves, halves, halves, SIZE // 64, SIZE, 128),
        "gemm_bf16_256": (peers.gemm, halves, halves, halves, SIZE // 64, SIZE, 256),
    }
    if name not in calls:
        return None
    function, *arguments = calls[name]

    def compile_cold() -> None:
        function._mem_cache.clear()  # No setting turns this one off.
        function(*arguments)

    return compile_cold


def cpu_milliseconds() -> float:
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return 1e3 * sum(use.ru_utime + use.ru_stime for use in uses)


def measure(name: str, rounds: int) -> dict[str, float]:
    every = {"flyc": with_flyc(name), "Triton": with_triton(name), "FlyDSL": with_flydsl(name)}
    samples: dict[str, list[float]] = {}
    for _ in range(1 + rounds):
        for compiler, compile_cold in every.items():
            if compile_cold is not None:
                start = cpu_milliseconds()
                compile_cold()
                samples.setdefault(compiler, []).append(cpu_milliseconds() - start)
    return {compiler: statistics.median(times[1:]) for compiler, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")

    ratios: dict[str, list[float]] = {"Triton": [], "FlyDSL": []}
    print("| Kernel | flyc, ms | Triton, ms | FlyDSL, ms |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        prepare_caches_and_linker(Path(folder))
        for name in OURS:
            times = measure(name, rounds)
            cells = [f"{times[each]:.0f}" if each in times else "" for each in ("flyc", *ratios)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            for peer in ratios.keys() & times.keys():
                ratios[peer].append(times[peer] / times["flyc"])
    for peer, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(
            f"{mean:.2f} times the speed of {peer}, as the geometric mean over {len(each)} kernels"
        )


if __name__ == "__main__":
    main()
