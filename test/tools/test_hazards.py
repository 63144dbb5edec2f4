"""missing-wait-states asks for exactly the gap that LLVM's hazard recogniser inserts.

Each case is a pair of adjacent instructions in machine IR. LLVM pads one copy with nops, and the
checker is given the other as it stands.
"""

import itertools
import re
from typing import NamedTuple

import pytest
from llvm_tools import llvm


def vgprs(first, count=1):
    return "$" + "_".join(f"vgpr{i}" for i in range(first, first + count))


class Matrix(NamedTuple):
    opcode: str
    result: int  # dwords
    factors: tuple
    operands: str = "{a}, {b}, {c}, 0, 0, 0"

    def at(self, d, a=64, b=96, c=None):
        operands = self.operands.format(
            a=vgprs(a, self.factors[0]),
            b=vgprs(b, self.factors[1]),
            c=vgprs(d if c is None else c, self.result),
        )
        return f"{vgprs(d, self.result)} = {self.opcode} {operands}, implicit $mode, implicit $exec"


def mfma(name, result, factor, operands="{a}, {b}, {c}, 0, 0, 0"):
    factors = factor if isinstance(factor, tuple) else (factor, factor)
    return Matrix(f"V_MFMA_{name}_vgprcd_e64", result, factors, operands)


def wmma(name, result, factors, operands):
    return Matrix(f"V_{name}_w32_twoaddr", result, factors, operands)


GFX942 = [
    mfma("F32_4X4X1F32", 4, 1),
    mfma("F32_16X16X4F32", 4, 1),
    mfma("F32_32X32X2F32", 16, 1),
    mfma("F32_4X4X4F16", 4, 2),
    mfma("F32_16X16X4F16", 16, 2),
    mfma("F32_32X32X4F16", 32, 2),
    mfma("F32_16X16X16F16", 4, 2),
    mfma("F32_32X32X8BF16_1K", 16, 2),
    mfma("I32_16X16X32I8", 4, 2),
    mfma("F32_32X32X16_FP8_FP8", 16, 2),
    mfma("F64_4X4X4F64", 2, 2),
    mfma("F64_16X16X4F64", 8, 2),
    Matrix("V_SMFMAC_F32_16X16X32_F16_e64", 4, (2, 4), "{a}, {b}, $vgpr128, 0, 0, {c}"),
]
GFX950 = [
    mfma("F32_16X16X32_BF16", 4, 4),
    mfma("F32_32X32X16_F16", 16, 4),
    mfma("F32_16X16X128_F8F6F4_f4_f4", 4, 4, "{a}, {b}, {c}, 4, 4"),
    mfma("F32_16X16X128_F8F6F4_f8_f4", 4, (8, 4), "{a}, {b}, {c}, 0, 4"),
    mfma("F32_32X32X64_F8F6F4_f6_f6", 16, 6, "{a}, {b}, {c}, 2, 3"),
    mfma("F32_32X32X64_F8F6F4_f8_f8", 16, 8, "{a}, {b}, {c}, 1, 0"),
]
MATRICES = {
    "gfx942": [*GFX942, mfma("F32_16X16X8XF32", 4, 2)],
    "gfx950": GFX942 + GFX950,
    "gfx1201": [
        wmma("WMMA_F32_16X16X16_BF16", 8, (4, 4), "8, {a}, 8, {b}, 8, {c}, 0, 0"),
        wmma("WMMA_F32_16X16X16_FP8_FP8", 8, (2, 2), "{a}, {b}, 8, {c}, 0, 0"),
    ],
    "gfx1250": [
        wmma("WMMA_F32_16X16X32_BF16", 8, (8, 8), "8, {a}, 8, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("WMMA_F32_16X16X128_FP8_FP8", 8, (16, 16), "{a}, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("WMMA_I32_16X16X64_IU8", 8, (8, 8), "8, {a}, 8, {b}, {c}, 0, 0, 0, 0"),
        wmma("WMMA_F32_16X16X4_F32", 8, (2, 2), "8, {a}, 8, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("WMMA_F32_32X16X128_F4", 16, (16, 8), "{a}, {b}, 8, {c}, 0, 0"),
        wmma("SWMMAC_F32_16X16X64_F16", 8, (8, 16), "8, {a}, 8, {b}, {c}, $vgpr128, 0, 0, 0, 0, 0"),
    ],
}


def move(to, source):
    return f"{vgprs(to)} = V_MOV_B32_e32 {vgprs(source)}, implicit $exec"


def pairs(arch):
    store = "GLOBAL_STORE_DWORD $vgpr202_vgpr203, $vgpr1, 0, 0, implicit $exec"
    load = "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr202_vgpr203, 0, 0, implicit $exec"
    compare = "V_CMPX_EQ_U32_e32 0, $vgpr200, implicit-def $vcc, implicit-def $exec, implicit $exec"
    for matrix in MATRICES[arch]:
        first = matrix.at(0)
        for other in [move(200, 1), move(1, 200), move(64, 200), move(200, 201), store, load]:
            yield first, other
        for register in [0, 64, 96, 200]:
            yield move(register, 201), first
        if arch.startswith("gfx9"):
            yield compare, first
            if "SMFMAC" not in matrix.opcode:
                yield matrix.at(0, c=32), move(33, 200)
    for one, other in itertools.product(MATRICES[arch], repeat=2):
        for second in [other.at(0), other.at(2), other.at(160, a=0), other.at(160, b=0)]:
            yield one.at(4 if one.result == 2 else 0), second
        yield one.at(0), other.at(0)


def machine_ir(cases):
    return "".join(
        f"---\nname: f{number}\nbody: |\n  bb.0:\n    {first}\n    {second}\n    S_ENDPGM 0\n...\n"
        for number, (first, second) in enumerate(cases)
    )


def inserted_gap(function):
    nops = re.findall(r"S_NOP (\d+)", function)
    return sum(int(count) + 1 for count in nops) + function.count("V_NOP")


@pytest.mark.parametrize("arch", MATRICES)
def test_gaps_match_llvm(flyc, tmp_path, arch):
    cases = list(dict.fromkeys(pairs(arch)))
    source = tmp_path / "pairs.mir"
    source.write_text(machine_ir(cases))
    llc = ["llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={arch}", source]
    padded = llvm(*llc, "-run-pass=post-RA-hazard-rec", "-simplify-mir", "-o", "-")
    expected = [inserted_gap(function) for function in re.split(r"^name:", padded, flags=re.M)[1:]]
    assert 0 < expected.count(0) < len(cases)

    llvm(*llc, "-start-after=post-RA-hazard-rec", "-filetype=obj", "-o", tmp_path / "pairs.o")
    found = [0] * len(cases)
    for finding in flyc.json("check", "pairs.o", status=1)["files"][0]["findings"]:
        assert finding["id"] == "missing-wait-states"
        found[int(finding["kernel"][1:])] = int(re.search(r"soon: (\d+)", finding["message"])[1])

    differences = [row for row in zip(cases, expected, found, strict=True) if row[1] != row[2]]
    assert not differences
