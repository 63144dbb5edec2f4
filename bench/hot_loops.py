"""Prints the instructions per matrix instruction in our GEMM loops, AMD's and Triton's.

    python bench/hot_loops.py [--flyc build/bin/flyc]

Everything is counted from code objects, over the whole loop body; nothing is run. AMD's come from
the checkout of ROCm/aiter that FLYC_AITER_DIR names, and Triton's need its package.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
SHAPE = ("M=8192", "N=8192", "K=8192")


class Row(NamedTuple):
    arch: str
    dtype: str
    instruction: str
    vendor: str | None
    triton: str | None


ROWS = (
    Row(
        "gfx950",
        "bf16",
        "16x16x32",
        "bf16gemm/bf16gemm_bf16_tn_256x256_bpreshuffle.co",
        "gemm_bf16_256",
    ),
    Row(
        "gfx950",
        "mxfp4",
        "16x16x128",
        "f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co",
        "gemm_mxfp4",
    ),
    Row("gfx942", "int8", "16x16x32", "i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_112x256.co", None),
    Row("gfx942", "fp8", "16x16x32", None, "gemm_fp8"),
    Row("gfx1201", "bf16", "16x16x16", None, "gemm_bf16_256"),
)


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def first_kernel(flyc: str, code_object: Path) -> Any:
    return json.loads(run(flyc, "stats", code_object, "--json"))["kernels"][0]


def ratio(kernel: Any) -> str:
    body = kernel["hot_loop"]["body"]
    return f"{(body['total'] - body['matrix']) / body['matrix']:.2f}"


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
    run(flyc, "compile", "gemm", f"dtype={row.dtype}", *SHAPE, "--arch", row.arch, "-o", path)
    ours = first_kernel(flyc, path)
    return [
        f"{row.arch} {row.dtype}",
        row.instruction,
        ratio(ours),
        vendor_ratio(flyc, row),
        triton_ratio(flyc, row, folder),
        f"{ours['vgprs']} / {ours['agprs']}",
        str(ours["vgpr_spills"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flyc", default=str(HERE.parent / "build/bin/flyc"), help="the command")
    flyc = parser.parse_args().flyc
    print(
        "| Kernel | Instruction | flyc | AMD's assembly | Triton | Our VGPRs / AGPRs | Our spills |"
    )
    print("|---" * 7 + "|")
    for row in ROWS:
        with tempfile.TemporaryDirectory() as folder:
            print("| " + " | ".join(cells(flyc, row, Path(folder))) + " |", flush=True)


if __name__ == "__main__":
    main()
