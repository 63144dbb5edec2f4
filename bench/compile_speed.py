"""Cold compile times of flyc, Triton and FlyDSL for gfx950, on the same operations and tiles.

    pip install flydsl==0.5.0
    python bench/compile_speed.py

Each time runs from the kernel's source to a linked code object, with every cache bypassed, in a
process that has compiled that kernel before. It is CPU time, and the median of the rounds, in which
the compilers take turns. The exit status is 1 if flyc misses a target. docs/compile-speed.md says
what each compiler's time includes.
"""

import argparse
import gc
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flydsl_peer
import triton_peer

import flyc

TARGET = "gfx950"
# The least geometric mean of a peer's time over flyc's.
LEAST_RATIOS = {"Triton": 1.5, "FlyDSL": 1.0}


def gemm(dtype: str, tile: int, depth: int, preshuffled: bool = True) -> tuple[str, dict[str, Any]]:
    tiles = {"tile_m": tile, "tile_n": tile, "tile_k": depth, "k_multiple": depth}
    return "gemm", {"dtype": dtype, "stages": 2, "preshuffled": preshuffled, **tiles}


ROW = {"threads": 256, "vectors": 2, "n_multiple": 16, "path": "registers"}
# By the name of Triton's case, whose tiles these are.
OURS: dict[str, tuple[str, dict[str, Any]]] = {
    "vadd": ("vector_add", {}),
    "softmax": ("softmax", ROW),
    "rmsnorm": ("rmsnorm", ROW),
    "gemm_bf16_128": gemm("bf16", 128, 64, preshuffled=False),
    # With the peers' plain weights and eight waves, these three would spill.
    "gemm_bf16_256": gemm("bf16", 256, 64),
    "gemm_fp8": gemm("fp8", 256, 128),
    "gemm_mxfp4": gemm("mxfp4", 256, 256),
    "attn_causal": ("attention", {"D": 128, "causal": True, "tile_q": 256, "tile_keys": 64}),
}


def find_linker() -> Path:
    linker = shutil.which("ld.lld-22") or shutil.which("ld.lld")
    if linker is None:
        sys.exit("FlyDSL needs ld.lld on the path")
    return Path(linker)


def cpu_milliseconds(work: Callable[[], object]) -> float:
    def so_far() -> float:
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return 1e3 * sum(use.ru_utime + use.ru_stime for use in uses)

    gc.collect()  # So that no compiler pays for another's garbage.
    start = so_far()
    work()
    return so_far() - start


def measure(name: str, rounds: int, linker: Path) -> dict[str, float]:
    kernel, settings = OURS[name]
    triton_case, flydsl_case = triton_peer.cases(TARGET)[name], flydsl_peer.cases()[name]
    turns: dict[str, Callable[[], object]] = {
        "flyc": lambda: flyc.kernel(kernel, **settings).compile(TARGET),
        "Triton": lambda: triton_peer.compile_case(triton_case, TARGET),
        "FlyDSL": lambda: flydsl_peer.compile_case(flydsl_case),
        "idle linker": lambda: subprocess.run([linker, "-v"], capture_output=True, check=True),
    }
    for work in turns.values():
        work()
    gc.freeze()  # A full collection would otherwise visit all of PyTorch, which FlyDSL imports.
    samples = [{who: cpu_milliseconds(work) for who, work in turns.items()} for _ in range(rounds)]
    times = {who: statistics.median(sample[who] for sample in samples) for who in turns}
    # Only FlyDSL links in another process, and how fast that starts depends on whose lld it is.
    times["FlyDSL"] -= times.pop("idle linker")
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")

    linker, table = find_linker(), []
    print("| Kernel | flyc, ms | Triton, ms | FlyDSL, ms |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            flydsl_peer.environment(Path(folder, "rocm"), linker),
            FLYC_CACHE="off",
            TRITON_CACHE_DIR=str(Path(folder, "triton")),
            TRITON_STORE_BINARY_ONLY="1",  # Or it prints and stores the text of every stage.
        )
        for name in OURS:
            times = measure(name, rounds, linker)
            print(f"| {name} | {' | '.join(f'{ms:.0f}' for ms in times.values())} |", flush=True)
            table.append(times)

    missed = False
    for peer, least in LEAST_RATIOS.items():
        mean = statistics.geometric_mean(times[peer] / times["flyc"] for times in table)
        print(f"{mean:.2f} times the speed of {peer}, as the geometric mean; the target is {least}")
        missed |= mean < least
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
