"""Sets the library's estimated times beside those of AMD's and Triton's binaries.

    FLYC_AITER_DIR=path/to/aiter python bench/peers.py [--only REGEX] [--keep FOLDER] [--tune]

Every time comes from `flyc estimate`; nothing runs on a GPU. Triton's binaries need its package.
The exit status is 1 if ours takes over 1.10 times AMD's time, or longer than Triton's.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from peer_launches import Peer, Problem, amd_peers, triton_peers

ROOT = Path(__file__).parent.parent
ALLOWED_RATIOS = {"AMD": 1.10, "Triton": 1.00}


def gemms() -> Iterator[Problem]:
    wide, long = (5120, 5120, 8320), (9728, 8192, 8320)
    cube = (8192, 8192, 8192)
    shapes = {
        ("gfx942", "fp8"): [(16, 40960, 5120), (16, 77824, 5120), (256, 2112, 7168)]
        + [(512, 2112, 7168), wide, long],
        ("gfx942", "int8"): [long],
        ("gfx942", "int4"): [long],
        ("gfx942", "bf16"): [wide],
        ("gfx950", "bf16"): [wide, cube],
        ("gfx950", "fp8"): [wide, long, cube],
        ("gfx950", "a8w4"): [cube],
        ("gfx950", "mxfp4"): [(m, 8192, 8192) for m in (32, 64, 128, 1024, 8192)]
        + [(16384, 16384, 16384)],
        ("gfx1201", "bf16"): [(4096, 4096, 4096)],
        ("gfx1250", "mxfp4"): [cube],
    }
    for (arch, dtype), sizes in shapes.items():
        for m, n, k in sizes:
            yield Problem("gemm", arch, {"dtype": dtype, "M": m, "N": n, "K": k})


def attentions() -> Iterator[Problem]:
    for size, causal in ((128, "true"), (128, "false"), (192, "true")):
        for batch, heads in ((2, 32), (4, 8), (1, 16)):
            sizes = {"B": batch, "H": heads, "Hkv": heads, "Sq": 8192, "Sk": 8192}
            yield Problem(
                "attention", "gfx950", {"dtype": "bf16", "D": size, "causal": causal, **sizes}
            )


def layers() -> Iterator[Problem]:
    for arch, dtype, layout, (h, i, e, topk), tokens in (
        ("gfx1201", "bf16", "canonical", (2048, 512, 256, 8), (1, 16)),
        ("gfx942", "fp8", "shuffled", (6144, 1024, 128, 8), (64,)),
        ("gfx942", "fp8", "shuffled", (8192, 8192, 16, 4), (32768,)),
        ("gfx950", "mxfp4", "interleaved", (7168, 256, 257, 9), (16, 2048, 32768)),
        ("gfx950", "mxfp4", "interleaved", (7168, 2048, 32, 8), (16, 2048, 32768)),
    ):
        for m in tokens:
            sizes = {"M": m, "H": h, "I": i, "E": e, "topk": topk}
            yield Problem("moe", arch, {"dtype": dtype, "layout": layout, **sizes})


def problems() -> Iterator[Problem]:
    yield from itertools.chain(gemms(), attentions(), layers())
    yield Problem("softmax", "gfx950", {"M": 16384, "N": 4096})
    yield Problem("rmsnorm", "gfx950", {"M": 16384, "N": 4096})
    yield Problem("vector_add", "gfx950", {"n": 1 << 26})


def title(problem: Problem) -> str:
    s = problem.settings
    if problem.kernel == "gemm":
        shape = f"{s['dtype']} {s['M']}×{s['N']}×{s['K']}"
    elif problem.kernel == "attention":
        shape = f"{'causal ' if problem.is_causal else ''}B={s['B']} H={s['H']} D={s['D']}"
    else:
        words = (f"{name}={value}" for name, value in s.items() if isinstance(value, int))
        shape = " ".join((s.get("dtype", ""), *words)).strip()
    return f"{problem.arch} {problem.kernel} {shape}"


class Estimator:
    def __init__(self, flyc: str, folder: Path) -> None:
        self.flyc = flyc
        self.saved = folder / "peers.json"
        self.known = json.loads(self.saved.read_text()) if self.saved.exists() else {}

    def estimate(self, *words: str) -> Any:
        command = [self.flyc, "estimate", *words, "--json"]
        # Only the library's own table counts.
        environment = {**os.environ, "FLYC_TUNING": ""}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return json.loads(done.stdout)

    def fastest(self, problem: Problem, peers: Iterable[Peer]) -> tuple[float, str] | None:
        times = []
        for peer in peers:
            name = f"{peer.code_object.stem} {peer.note}".strip()
            key = f"{title(problem)}: {name}"
            if key not in self.known:
                report = self.estimate(str(peer.code_object), *peer.options)
                # A wrong launch would leave early, and look fast.
                if report["launches"][0]["matrix_flops"] < 0.9 * problem.flops:
                    sys.exit(f"{key} did less than the problem's work")
                self.known[key] = report["microseconds"]
                self.saved.write_text(json.dumps(self.known, indent=1))
            times.append((self.known[key], name))
        return min(times, default=None)


def preparation(ours: Any) -> float:
    """Our launches before the first that multiplies, which AMD's fused experts need as well."""
    before = itertools.takewhile(lambda launch: not launch["matrix_flops"], ours["launches"])
    return float(sum(launch["microseconds"] for launch in before))


def report(problem: Problem, ours: Any, peers: dict[str, tuple[float, str] | None]) -> bool:
    """Prints a row of the table, and returns whether it meets the targets."""
    time = ours["microseconds"]
    label = "" if problem.kernel == "gemm" else " (extrapolated)"
    cells = [title(problem) + (label if ours["calibrated"] else " (uncalibrated)"), f"{time:.1f}"]
    cells.append(f"{problem.flops / time / 1e6:.0f}" if problem.flops else "")
    is_met = True
    for vendor, peer in peers.items():
        if peer is None:
            cells += ["none", ""]
            continue
        theirs = peer[0] + (preparation(ours) if problem.kernel == "moe" else 0)
        is_short = time > ALLOWED_RATIOS[vendor] * theirs
        is_met &= not is_short
        cells += [
            f"{theirs:.1f}",
            f"**{time / theirs:.3f}**" if is_short else f"{time / theirs:.2f}",
        ]
        print(f"{title(problem)}: {vendor}'s fastest is {peer[1]}", file=sys.stderr)
    print("| " + " | ".join(cells) + " |", flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flyc", default=str(ROOT / "build/bin/flyc"), help="the command")
    parser.add_argument("--only", default="", metavar="REGEX", help="rows whose titles match")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="reuse the peers' times")
    parser.add_argument("--binaries", type=int, default=4, help="of AMD's, for each row (4)")
    parser.add_argument(
        "--tune", type=int, metavar="LIMIT", help="only tune these rows, into kernels/tuning.txt"
    )
    args = parser.parse_args()
    chosen = [problem for problem in problems() if re.search(args.only, title(problem))]
    if args.tune:
        for problem in (problem for problem in chosen if problem.kernel != "vector_add"):
            command = [args.flyc, "tune", *problem.words(), "--arch", problem.arch, "--model"]
            command += ["--limit", str(args.tune)]
            table = {"FLYC_TUNING": str(ROOT / "kernels/tuning.txt")}
            subprocess.run(command, env=os.environ | table, check=True)
        return 0
    if not os.environ.get("FLYC_AITER_DIR"):
        parser.error("set FLYC_AITER_DIR to a checkout of ROCm/aiter")
    hsa = Path(os.environ["FLYC_AITER_DIR"], "hsa")

    print("| Problem | flyc, µs | TFLOP/s | AMD, µs | flyc / AMD | Triton, µs | flyc / Triton |")
    print("|---" + "|--:" * 6 + "|")
    is_met = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        model = Estimator(args.flyc, folder)
        for problem in chosen:
            amd = itertools.islice(amd_peers(problem, hsa, Path(scratch)), args.binaries)
            peers = {
                "AMD": model.fastest(problem, amd),
                "Triton": model.fastest(problem, triton_peers(problem, folder)),
            }
            ours = model.estimate(*problem.words(), "--arch", problem.arch)
            is_met &= report(problem, ours, peers)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
