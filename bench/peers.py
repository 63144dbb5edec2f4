"""Sets the library's estimated times beside those of AMD's and Triton's binaries.

    FLYC_AITER_DIR=path/to/aiter python bench/peers.py [--only REGEX] [--keep FOLDER]
    python bench/peers.py --tune LIMIT [--only REGEX]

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
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peer_launches import Peer, amd_peers, triton_peers
from peer_problems import Problem, problems

ROOT = Path(__file__).parent.parent
ALLOWED_RATIOS = {"AMD": 1.10, "Triton": 1.00}


class Estimator:
    def __init__(self, flyc: str, folder: Path) -> None:
        self.flyc = flyc
        self.saved = folder / "peers.json"
        self.known = json.loads(self.saved.read_text()) if self.saved.exists() else {}

    def estimate(self, *words: str) -> Any:
        command = [self.flyc, "estimate", *words, "--json"]
        # Only the library's own table counts.
        environment = {**os.environ, "FLYC_TUNING": str(ROOT / "kernels/tuning.txt")}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return json.loads(done.stdout)

    def time_of(self, problem: Problem, peer: Peer) -> float:
        key = f"{problem.title}: {peer.name}"
        if key not in self.known:
            report = self.estimate(str(peer.code_object), *peer.options)
            # A wrong launch would leave early, and look fast.
            if report["launches"][0]["matrix_flops"] < 0.9 * problem.flops:
                sys.exit(f"{key} did less than the problem's work")
            self.known[key] = report["microseconds"]
            self.saved.write_text(json.dumps(self.known, indent=1))
        return float(self.known[key])

    def fastest(self, problem: Problem, peers: Iterable[Peer]) -> float | None:
        times = sorted((self.time_of(problem, peer), peer.name) for peer in peers)
        for time, name in times:
            print(f"{problem.title}: {time:.1f} us, {name}", file=sys.stderr)
        return times[0][0] if times else None


@dataclass(frozen=True)
class Row:
    problem: Problem
    # The report of `flyc estimate`.
    ours: Any
    # By vendor.
    peers: dict[str, float | None]

    @property
    def has_peer(self) -> bool:
        return any(self.peers.values())

    def time_of(self, vendor: str) -> float | None:
        """AMD's fused experts also need the sort and the quantiser, for which ours stand in."""
        time = self.peers[vendor]
        if time is None or self.problem.kernel != "moe":
            return time
        launches = self.ours["launches"]
        before = itertools.takewhile(lambda launch: not launch["matrix_flops"], launches)
        return time + float(sum(launch["microseconds"] for launch in before))

    def falls_short_of(self, vendor: str) -> bool:
        theirs = self.time_of(vendor)
        return theirs is not None and self.ours["microseconds"] > ALLOWED_RATIOS[vendor] * theirs

    def cells(self) -> list[str]:
        time, flops = self.ours["microseconds"], self.problem.flops
        label = "" if self.problem.kernel == "gemm" else " (extrapolated)"
        title = self.problem.title + (label if self.ours["calibrated"] else " (uncalibrated)")
        cells = [title, f"{time:.1f}", f"{flops / time / 1e6:.0f}" if flops else ""]
        for vendor in self.peers if self.has_peer else ():
            theirs = self.time_of(vendor)
            if theirs is None:
                cells += ["none", ""]
            elif self.falls_short_of(vendor):
                cells += [f"{theirs:.1f}", f"**{time / theirs:.3f}**"]
            else:
                cells += [f"{theirs:.1f}", f"{time / theirs:.2f}"]
        return cells


def print_table(titles: list[str], rows: list[Row]) -> None:
    if not rows:
        return
    print("| " + " | ".join(titles) + " |")
    print("|---" + "|--:" * (len(titles) - 1) + "|")
    for row in rows:
        print("| " + " | ".join(row.cells()) + " |")
    print()


def compare(chosen: list[Problem], flyc: str, hsa: Path, binaries: int, folder: Path) -> bool:
    model = Estimator(flyc, folder)
    rows = []
    for problem in chosen:
        amd = itertools.islice(amd_peers(problem, hsa, folder), binaries)
        peers = {
            "AMD": model.fastest(problem, amd),
            "Triton": model.fastest(problem, triton_peers(problem, folder)),
        }
        ours = model.estimate(*problem.words(), "--arch", problem.arch)
        print(f"{problem.title}: {ours['microseconds']:.1f} us, ours", file=sys.stderr)
        rows.append(Row(problem, ours, peers))

    titles = ["Problem", "flyc, µs", "TFLOP/s"]
    theirs = [title for vendor in ALLOWED_RATIOS for title in (f"{vendor}, µs", f"flyc / {vendor}")]
    print_table(titles + theirs, [row for row in rows if row.has_peer])
    print_table(["Problem with no peer", *titles[1:]], [row for row in rows if not row.has_peer])
    return not any(row.falls_short_of(vendor) for row in rows for vendor in ALLOWED_RATIOS)


def tune(chosen: list[Problem], flyc: str, limit: int) -> None:
    environment = {**os.environ, "FLYC_TUNING": str(ROOT / "kernels/tuning.txt")}
    for problem in (problem for problem in chosen if problem.kernel != "vector_add"):
        options = ["--arch", problem.arch, "--model", "--limit", str(limit)]
        # A layer's parameters fix its gigabytes of weights. The tests check its rows with fewer.
        options += ["--no-check"] if problem.kernel == "moe" else []
        subprocess.run([flyc, "tune", *problem.words(), *options], env=environment, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flyc", default=str(ROOT / "build/bin/flyc"), help="the command")
    parser.add_argument("--only", default="", metavar="REGEX", help="rows whose titles match")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="reuse the peers' times")
    parser.add_argument("--binaries", type=int, default=6, help="of AMD's, for each row (6)")
    parser.add_argument(
        "--tune", type=int, metavar="LIMIT", help="only tune these rows, into kernels/tuning.txt"
    )
    args = parser.parse_args()
    chosen = [problem for problem in problems() if re.search(args.only, problem.title)]
    if not chosen:
        parser.error(f"no problem's title matches {args.only}")
    if args.tune:
        tune(chosen, args.flyc, args.tune)
        return 0
    hsa = Path(os.environ.get("FLYC_AITER_DIR", ""), "hsa")
    if not hsa.is_dir():
        parser.error("set FLYC_AITER_DIR to a checkout of ROCm/aiter")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if compare(chosen, args.flyc, hsa, args.binaries, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
