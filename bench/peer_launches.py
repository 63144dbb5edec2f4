"""For a problem of ours, the launches of AMD's and Triton's binaries that do the same work."""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from peer_problems import Problem
from vendor_launches import Buffer, Gemm, Launch, ceil_divide, launch_of, matrix

COMPUTE_UNITS = {"gfx942": 304, "gfx950": 256}


@dataclass(frozen=True)
class Peer:
    code_object: Path
    # Of `flyc estimate`.
    options: list[str] = field(default_factory=list)
    note: str = ""

    @property
    def name(self) -> str:
        return f"{self.code_object.stem} {self.note}".strip()


def table_of(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def slots(start: int, step: int, *values: Buffer | int | float) -> dict[int, Buffer | int | float]:
    return {start + step * i: value for i, value in enumerate(values)}


# ------------------------------------------------------------------------------------------ AMD


def tiles_of(gemm: Gemm) -> int:
    return ceil_divide(gemm.m, gemm.tile[0]) * ceil_divide(gemm.n, gemm.tile[1]) * gemm.slices


def rough_cost(gemm: Gemm, units: int) -> float:
    """Only to choose which binaries are worth an estimate: rounds of tiles, by a tile's work."""
    tile_m, tile_n = gemm.tile
    each = max(tile_m * tile_n, 112 * (tile_m + tile_n)) * (gemm.k / gemm.slices + 512)
    return ceil_divide(tiles_of(gemm), units) * each


def amd_gemms(problem: Problem, hsa: Path) -> Iterator[Peer]:
    m, n, k = problem.sizes("M", "N", "K")
    family = {"bf16": "bf16gemm", "int8": "i8gemm", "mxfp4": "f4gemm"}.get(
        problem.settings["dtype"]
    )
    folder = hsa / problem.arch / str(family)
    gemms = []
    for row in (row for table in folder.glob("*.csv") for row in table_of(table)):
        path = folder / row["co_name"]
        whole = Gemm(path, m, n, k)
        if not path.exists() or (family != "f4gemm" and n % whole.tile[1]):
            continue
        may_split = row["splitK"] == "1" and tiles_of(whole) < COMPUTE_UNITS[problem.arch]
        gemms += [Gemm(path, m, n, k, slices) for slices in ((1, 2, 4, 8) if may_split else (1,))]
    gemms.sort(key=lambda gemm: rough_cost(gemm, COMPUTE_UNITS[problem.arch]))
    for gemm in gemms:
        note = f"{gemm.slices} slices" if gemm.slices > 1 else ""
        yield Peer(gemm.code_object, launch_of(gemm).options(), note)


def amd_gfx1250_gemms(problem: Problem, hsa: Path) -> Iterator[Peer]:
    m, n, k = problem.sizes("M", "N", "K")
    if problem.settings["dtype"] != "mxfp4":
        return
    a, b, groups = matrix(m, k / 2), matrix(n, k / 2), k // 32
    arguments = slots(0x00, 8, matrix(m, 2 * n), a, b, matrix(m, groups), matrix(n, groups))
    arguments |= slots(0x28, 4, 2 * n, k // 2, k // 2, groups, groups, m, n, k, 2, 2)
    yield Peer(
        hsa / "gfx1250/f4gemm/f4gemm_bf16_mxfp4_ABpreShuffle_256x256_4x4_ps.co",
        [*Launch((16, 16, 1), arguments, threads=128).options(), "--cluster", "4,4"],
    )


def amd_attention(problem: Problem, hsa: Path) -> Iterator[Peer]:
    batch, heads, length, size = problem.sizes("B", "H", "Sq", "D")
    if size != 128 or problem.settings["dtype"] != "bf16" or problem.arch not in COMPUTE_UNITS:
        return
    row, tensor = 2 * heads * size, matrix(batch * length, 2 * heads * size)
    strides = (row, 2 * size, length * row)
    arguments = slots(0x00, 16, tensor, tensor, tensor, tensor, matrix(batch * heads, 4 * length))
    arguments |= slots(0x50, 16, size**-0.5, length, row, 256 * row, *strides[1:], 1, *strides)
    arguments |= slots(0xF0, 16, 5, 0, length, size, size, heads, *strides, *strides)
    arguments |= {0x1D0: 4 * length, 0x28C: 0}
    # A causal workgroup takes a tile of queries and its mirror from the end.
    tiles = ceil_divide(length, 512 if problem.is_causal else 256)
    name = "fwd_hd128_bf16_causal" if problem.is_causal else "fwd_hd128_bf16"
    # Ours rounds to nearest even, which on gfx942 has a binary of its own.
    path = f"MI300/{name}_rtne.co" if problem.arch == "gfx942" else f"{name}.co"
    launch = Launch((tiles, heads, batch), arguments, threads=512)
    yield Peer(hsa / problem.arch / "fmha_v3_fwd" / path, launch.options())


def sorted_routes(problem: Problem, block: int, folder: Path) -> tuple[dict[str, str], int]:
    """An even random routing as AITER's sort leaves it: its files, and the blocks of the grid."""
    tokens, experts, topk = problem.sizes("M", "E", "topk")
    ids = np.random.default_rng(1).random((tokens, experts)).argsort(axis=1)[:, :topk]
    blocks = ceil_divide(tokens * topk + experts * block - topk, block)
    routes = np.full(blocks * block, topk << 24 | tokens, np.int32)
    owners = np.zeros(blocks, np.int32)
    used = 0
    for expert in range(experts):
        token, slot = np.nonzero(ids == expert)
        routes[used * block :][: len(token)] = slot << 24 | token
        owners[used : used + ceil_divide(len(token), block)] = expert
        used += ceil_divide(len(token), block)
    arrays = {"routes": routes, "owners": owners, "valid": np.array([used * block, tokens], "i4")}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return {name: f"npy:{folder / name}.npy" for name in arrays}, blocks


def amd_moe(problem: Problem, hsa: Path, scratch: Path) -> Iterator[Peer]:
    """Its fused kernels, which take sorted routes and quantised tokens."""
    m, h, i, e, topk = problem.sizes("M", "H", "I", "E", "topk")
    kind = {"fp8": "Fp8", "mxfp4": "MXfp4"}.get(problem.settings["dtype"])
    table = hsa / problem.arch / f"fmoe/silu/fmoe_bf16_pertoken{kind}_g1u1_silu.csv"
    if not table.exists():
        return
    files, blocks = sorted_routes(problem, 32, scratch)
    h_bytes, i_bytes = (h, i) if kind == "Fp8" else (h // 2, i // 2)
    scales1, scales2 = (8 * i, 4 * h) if kind == "Fp8" else (i * h // 16, i * h // 32)
    arguments = slots(0x00, 16, matrix(m, 2 * h), matrix(m, h_bytes), matrix(2 * e * i, h_bytes))
    arguments |= slots(0x40, 16, matrix(e * h, i_bytes), matrix(32 * blocks, h // 32))
    arguments |= slots(0x60, 16, matrix(e, scales1), matrix(e, scales2))
    arguments |= {0xA0: matrix(blocks, 4 * 32)}
    arguments |= slots(0xC0, 16, h, i, m, e, h_bytes, h_bytes, i_bytes, 2 * h)
    arguments |= slots(0x140, 16, 2 * i * h_bytes, h * i_bytes, scales1, scales2, 4 * i, topk)
    tables = [f"0x30={files['valid']}", f"0x90={files['routes']}", f"0xb0={files['owners']}"]

    rows = [row for row in table_of(table) if (row["vskip"], row["smf"]) == ("1", "0")]
    for row in sorted(rows, key=lambda row: (row["ps"], -int(row["subGU_n"]))):
        parts, rest = divmod(i, int(row["subGU_n"]))
        if rest or row["subGU_m"] != "32" or "multix" in row["co_name"]:
            continue
        resident = int(row["ps"]) * int(row["tg_num_perCU"]) * COMPUTE_UNITS[problem.arch]
        tail = {0x1A0: resident // parts * parts, 0x1B0: parts, 0x1BC: 0}
        launch = Launch((resident, 1, 1) if resident else (parts, blocks, 1), arguments | tail)
        options = launch.options() + [word for text in tables for word in ("--arg", text)]
        yield Peer(table.parent / row["co_name"], options)


def amd_peers(problem: Problem, hsa: Path, scratch: Path) -> Iterator[Peer]:
    """The likeliest to be fastest come first."""
    if problem.kernel == "gemm" and problem.arch == "gfx1250":
        yield from amd_gfx1250_gemms(problem, hsa)
    elif problem.kernel == "gemm":
        yield from amd_gemms(problem, hsa)
    elif problem.kernel == "attention":
        yield from amd_attention(problem, hsa)
    elif problem.kernel == "moe":
        yield from amd_moe(problem, hsa, scratch)


# --------------------------------------------------------------------------------------- Triton


def triton_calls(problem: Problem) -> Iterator[tuple[str, dict[str, Any]]]:
    """Kernels of triton_peer.py, each with its variables and the bytes of its largest tensor."""
    s = problem.settings
    if problem.kernel == "gemm":
        names = {"bf16": ["gemm_bf16_256", "gemm_bf16_128"]}.get(s["dtype"], [f"gemm_{s['dtype']}"])
        largest = 2 * max(s["M"] * s["N"], s["M"] * s["K"], s["N"] * s["K"])
        yield from ((name, {**s, "bytes": largest}) for name in names)
    elif problem.kernel == "attention" and problem.is_causal and s["D"] == 128:
        heads = s["B"] * s["H"]
        sizes = {"S": s["Sq"], "heads": heads, "bytes": 2 * heads * s["Sq"] * 128}
        yield "attn_causal", {**sizes, "scale": 128**-0.5}
    elif problem.kernel in ("softmax", "rmsnorm"):
        sizes = {"rows": s["M"], "cols": s["N"], "bytes": 2 * s["M"] * s["N"]}
        yield problem.kernel, {**sizes, "eps": 1e-5}
    elif problem.kernel == "vector_add":
        yield "vadd", {"n": s["n"], "bytes": 4 * s["n"]}


def triton_peers(problem: Problem, binaries: Path) -> Iterator[Peer]:
    """Compiles a target's kernels into `binaries` if they are not there yet."""
    folder = binaries / problem.arch
    for name, variables in triton_calls(problem):
        if not folder.exists():
            script = Path(__file__).with_name("triton_peer.py")
            command = [sys.executable, str(script), "--target", problem.arch, "--repeat", "1"]
            subprocess.run([*command, "--out", folder], stdout=sys.stderr, check=True)
        if not (folder / f"{name}.json").exists():
            continue
        recipe = json.loads((folder / f"{name}.json").read_text())
        names = variables | recipe["constants"]
        if not eval(recipe["requires"], {}, names):
            continue
        arguments: dict[int, Buffer | int | float] = {recipe["kernarg_bytes"] - 4: 0}
        for argument in recipe["kernargs"]:
            if argument["kind"] == "global_buffer" and "hidden" not in argument["layout"]:
                arguments[argument["offset"]] = Buffer(variables["bytes"])
            elif argument["name"] in variables:
                arguments[argument["offset"]] = variables[argument["name"]]
        x, y, z = (eval(extent, {}, names) for extent in recipe["grid_workgroups"])
        launch = Launch((x, y, z), arguments, threads=recipe["block"][0])
        options = [*launch.options(), "--lds", str(recipe["dynamic_lds_bytes"])]
        yield Peer(folder / f"{name}.hsaco", options)
