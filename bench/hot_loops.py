"""Prints the instructions per matrix instruction in our hot loops, AMD's and Triton's.

    python bench/hot_loops.py [gemm | attention | moe] [--flyc build/bin/flyc]

Everything is counted from code objects; nothing is run. The figure is for the steady path, and in
brackets for the whole body where a branch can skip some of it. AMD's code comes from the checkout
of ROCm/aiter that FLYC_AITER_DIR names, and Triton's needs its package.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent


class Row(NamedTuple):
    kernel: str
    arch: str
    settings: str
    sizes: str
    vendor: str | None = None
    triton: str | None = None


def gemm(arch: str, dtype: str, vendor: str | None, triton: str | None) -> Row:
    return Row("gemm", arch, f"dtype={dtype}", "M=8192 N=8192 K=8192", vendor, triton)


def attention(arch: str, size: int, vendor: str | None = None, triton: str | None = None) -> Row:
    settings = f"dtype=bf16 D={size} causal=true"
    return Row("attention", arch, settings, "B=2 H=32 Sq=8192 Sk=8192", vendor, triton)


ROWS = (
    gemm("gfx950", "bf16", "bf16gemm/bf16gemm_bf16_tn_256x256_bpreshuffle.co", "gemm_bf16_256"),
    gemm("gfx950", "mxfp4", "f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co", "gemm_mxfp4"),
    gemm("gfx942", "int8", "i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_112x256.co", None),
    gemm("gfx942", "fp8", None, "gemm_fp8"),
    gemm("gfx1201", "bf16", None, "gemm_bf16_256"),
    attention("gfx950", 128, "fmha_v3_fwd/fwd_hd128_bf16.co", "attn_causal"),
    attention("gfx950", 192),
    attention("gfx950", 256),
    Row("attention", "gfx950", "dtype=fp8 D=192", "B=2 H=16 Sq=8192 Sk=8192"),
    attention("gfx942", 128, "fmha_v3_fwd/MI300/fwd_hd128_bf16_rtna.co", "attn_causal"),
    attention("gfx942", 192),
    attention("gfx942", 256),
    attention("gfx1201", 128, None, "attn_causal"),
    attention("gfx1201", 192),
    attention("gfx1201", 256),
    attention("gfx1250", 128, "fmha_fwd_bf16/fmha_bf16_pertokenBf16_hd128_128x256.co"),
    attention("gfx1250", 192),
    attention("gfx1250", 256),
)
# Each stage of these is set beside the dense GEMM at the same tile. AMD's code is for stage 1.
QWEN = "H=2048 I=512 E=256 topk=8"
LARGE = "M=32768 H=8192 I=8192 E=16 topk=4"
WIDE = "H=7168 I=2048 E=32 topk=8"
AMD_STAGE_1 = "fmoe_2stages/fmoe_stage1_bf16_pertoken{}_g1u1_128x128_pf2.co"
MOE_ROWS = (
    Row("moe", "gfx942", "dtype=fp8 layout=shuffled", LARGE, AMD_STAGE_1.format("Fp8")),
    Row("moe", "gfx942", "dtype=int8 layout=shuffled", LARGE, AMD_STAGE_1.format("Int8")),
    Row("moe", "gfx950", "dtype=bf16 layout=shuffled", LARGE),
    Row("moe", "gfx950", "dtype=bf16 layout=canonical", "M=64 H=6144 I=1024 E=128 topk=8"),
    Row("moe", "gfx950", "dtype=mxfp4 layout=interleaved", f"M=32768 {WIDE}"),
    Row("moe", "gfx950", "dtype=a8w4 layout=interleaved", f"M=32768 {WIDE}"),
    Row("moe", "gfx1201", "dtype=bf16 layout=canonical", f"M=16 {QWEN}"),
    Row("moe", "gfx1201", "dtype=bf16 layout=canonical", f"M=4096 {QWEN}"),
    Row("moe", "gfx1250", "dtype=fp8 layout=shuffled", LARGE),
    Row("moe", "gfx1250", "dtype=a8w4 layout=interleaved", f"M=32768 {WIDE}"),
)
MOE_COLUMNS = ("Layer", "M", "Stage", "Tile", "flyc", "Our dense GEMM", "AMD's assembly")
COLUMNS = (
    "Kernel",
    "Instruction",
    "flyc",
    "AMD's assembly",
    "Triton",
    "Our VGPRs / AGPRs",
    "Our scratch accesses in the loop",
)


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def first_kernel(flyc: str, code_object: Path) -> Any:
    return json.loads(run(flyc, "stats", code_object, "--json"))["kernels"][0]


def ratio(kernel: Any) -> str:
    loop = kernel["hot_loop"]
    steady, whole = (
        f"{(mix['total'] - mix['matrix']) / mix['matrix']:.2f}"
        for mix in (loop["steady_path"], loop["body"])
    )
    return steady if steady == whole else f"{steady} ({whole})"


def matrix_shape(kernel: Any) -> str:
    opcodes = " ".join(kernel["hot_loop"]["body"]["opcodes"])
    return ", ".join(sorted(set(re.findall(r"\d+x\d+x\d+", opcodes))))


def vendor_ratio(flyc: str, row: Row) -> str:
    if row.vendor is None:
        return "none"
    aiter = os.environ.get("FLYC_AITER_DIR")
    if not aiter:
        return "needs FLYC_AITER_DIR"
    return ratio(first_kernel(flyc, Path(aiter, "hsa", row.arch, row.vendor)))


def triton_ratio(flyc: str, row: Row, folder: Path) -> str:
    if row.triton is None:
        return "none"
    if importlib.util.find_spec("triton") is None:
        return "needs Triton"
    peer = HERE / "triton_peer.py"
    run(sys.executable, peer, "--target", row.arch, "--out", folder, "--kernels", row.triton)
    return ratio(first_kernel(flyc, folder / f"{row.triton}.hsaco"))


def cells(flyc: str, row: Row, folder: Path) -> list[str]:
    path = folder / "ours.hsaco"
    words = f"{row.settings} {row.sizes}".split()
    run(flyc, "compile", row.kernel, *words, "--arch", row.arch, "-o", path)
    ours = first_kernel(flyc, path)
    return [
        f"{row.arch} {row.settings}".replace("dtype=", "").replace("=true", ""),
        matrix_shape(ours),
        ratio(ours),
        vendor_ratio(flyc, row),
        triton_ratio(flyc, row, folder),
        f"{ours['vgprs']} / {ours['agprs']}",
        str(ours["hot_loop"]["body"]["scratch_accesses"]),
    ]


def moe_lines(flyc: str, row: Row, folder: Path) -> Iterator[list[str]]:
    path = folder / "ours.hsaco"
    words = f"{row.settings} {row.sizes}".split()
    report = run(flyc, "compile", "moe", *words, "--arch", row.arch, "-o", path, "--json")
    chosen = json.loads(report)["targets"][0]["parameters"]
    kernels = json.loads(run(flyc, "stats", path, "--json"))["kernels"]
    shuffled = "false" if chosen["layout"] == "canonical" else "true"
    for stage in "12":
        m, n, k = (chosen[name] for name in ("tile_m", f"tile_n{stage}", f"tile_k{stage}"))
        same_tile = (
            f"dtype={chosen['dtype']} preshuffled={shuffled} K=8192 "
            f"tile_m={m} tile_n={n} tile_k={k} stages={chosen['stages']} "
            f"waves_m=1 waves_n={chosen['waves']}"
        )
        run(flyc, "compile", "gemm", *same_tile.split(), "--arch", row.arch, "-o", path)
        yield [
            f"{row.arch} {chosen['dtype']} {chosen['layout']}",
            row.sizes.split()[0].removeprefix("M="),
            stage,
            f"{m}x{n}x{k}",
            ratio(next(each for each in kernels if each["name"] == f"moe_stage{stage}")),
            ratio(first_kernel(flyc, path)),
            vendor_ratio(flyc, row) if stage == "1" else "none",
        ]


def print_moe_table(flyc: str) -> None:
    print("| " + " | ".join(MOE_COLUMNS) + " |")
    print("|---" * len(MOE_COLUMNS) + "|")
    for row in MOE_ROWS:
        with tempfile.TemporaryDirectory() as folder:
            for line in moe_lines(flyc, row, Path(folder)):
                print("| " + " | ".join(line) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flyc", default=str(HERE.parent / "build/bin/flyc"), help="the command")
    parser.add_argument(
        "kernel", nargs="?", choices=sorted({row.kernel for row in ROWS + MOE_ROWS})
    )
    options = parser.parse_args()
    if options.kernel in (None, "moe"):
        print_moe_table(options.flyc)
        if options.kernel:
            return
        print()
    print("| " + " | ".join(COLUMNS) + " |")
    print("|---" * len(COLUMNS) + "|")
    for row in ROWS:
        if options.kernel in (None, row.kernel):
            with tempfile.TemporaryDirectory() as folder:
                name, *rest = cells(options.flyc, row, Path(folder))
            label = name if options.kernel else f"{row.kernel} {name}"
            print("| " + " | ".join([label, *rest]) + " |", flush=True)


if __name__ == "__main__":
    main()
