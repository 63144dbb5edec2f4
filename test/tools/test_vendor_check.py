"""The checker on AMD's own kernels, from the checkout of ROCm/aiter at FLYC_AITER_DIR.

Many of them break the documented rules and work by timing. So the test is not that the checker is
silent, but that each error can be found again in llvm-objdump's listing by the plain walk below.
It takes one file in 40; FLYC_AITER_EVERY=1 takes them all.
"""

import itertools
import json
import os
import re
from pathlib import Path

import pytest
from llvm_tools import listing

HSA = Path(os.environ.get("FLYC_AITER_DIR", "")) / "hsa"
pytestmark = pytest.mark.skipif(
    not os.environ.get("FLYC_AITER_DIR"), reason="FLYC_AITER_DIR is not set"
)


def registers(text):
    found = re.findall(r"\b([vas])(?:(\d+)\b|\[(\d+):(\d+)\])", text)
    return {
        (file, index)
        for file, one, first, last in found
        for index in range(int(one or first), int(one or last) + 1)
    }


def arrives(code, start, goal, advance):
    """Whether a path leads from after `start` to `goal`, along which `advance` keeps a count."""
    following = dict(itertools.pairwise(code))
    work, seen = [(following[start], 0)], set()
    while work:
        address, count = state = work.pop()
        if address == goal:
            return True
        text, word = code[address]
        if state in seen or (count := advance(text, count)) is None:
            continue
        seen.add(state)
        if re.match(r"s_c?branch", text):
            work.append((address + 4 + 4 * ((word & 0x7FFF) - (word & 0x8000)), count))
        if not re.match(r"s_(branch|endpgm|setpc)", text):
            work.append((following[address], count))
    return False


def while_in_flight(load):
    """Counts the operations that follow `load` in its queue, until a wait must have covered it."""
    queue, counter, capacity = r"(buffer|global)_", "vmcnt", 63
    if re.match(r"ds_|s_", load):
        queue, counter, capacity = "ds_" if load.startswith("ds_") else "$^", "lgkmcnt", 15

    def advance(text, younger):
        wait = re.search(counter + r"\((\d+)\)", text)
        younger += bool(re.match(queue, text))
        return None if younger >= capacity or (wait and int(wait[1]) <= younger) else younger

    return advance


def while_shorter_than(needed, arch):
    def advance(text, gap):
        if arch == "gfx1250":
            gap += text.startswith("v_")
        else:
            gap += int(text.split()[1], 0) + 1 if text.startswith("s_nop") else 1
        return gap if gap < needed else None

    return advance


def confirm(finding, code, arch):
    start = int(re.search(r"' at (0x\w+)", finding["notes"][0])[1], 16)
    first, second = code[start][0], code[finding["address"]][0]
    named = registers(finding["message"].split()[0])
    if finding["id"] == "missing-wait-states":
        advance = while_shorter_than(int(re.search(r"soon: (\d+)", finding["message"])[1]), arch)
    else:
        assert finding["id"] == "unwaited-result"
        first, advance = first.split(",")[0], while_in_flight(first)
    shared = named & registers(first) & registers(second)
    return bool(shared) and arrives(code, start, finding["address"], advance)


def test_every_error_is_in_the_listing(flyc):
    paths = sorted(HSA.rglob("*.co"))[:: int(os.environ.get("FLYC_AITER_EVERY", 40))]
    files = json.loads(flyc("check", "--json", *paths, status=1).stdout)["files"]
    assert len(files) == len(paths)
    confirmed = 0
    for file in files:
        assert file.get("kernels"), file
        errors = [finding for finding in file["findings"] if finding["severity"] == "error"]
        code = listing(file["path"]) if errors else None
        for finding in errors:
            assert confirm(finding, code, file["arch"]), (file["path"], finding)
            confirmed += 1
    print(f"{confirmed} errors confirmed in {len(files)} files")


# Counted from llvm-objdump's listings by a separate script.
HOT_LOOPS = {
    "gfx950/bf16gemm/bf16gemm_bf16_tn_256x256.co": (439, 256, 0, 80, 32, 236),
    "gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co": (457, 256, 0, 80, 40, 251),
    "gfx950/fmha_v3_fwd/fwd_hd128_bf16.co": (621, 64, 364, 96, 8, 256),
    "gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_128x128.co": (799, 384, 0, 96, 120, 192),
    "gfx1250/fmha_fwd_bf16/fmha_bf16_pertokenBf16_hd128_128x256.co": (
        3893,
        512,
        1784,
        512,
        8,
        1024,
    ),
    "gfx1250/f4gemm/f4gemm_bf16_mxfp4_ABpreShuffle_256x256_4x4_ps.co": (748, 256, 0, 320, 4, 996),
}


@pytest.mark.parametrize("name", HOT_LOOPS)
def test_hot_loops(flyc, name):
    (kernel,) = flyc.json("stats", HSA / name)["kernels"]
    mix = kernel["hot_loop"]["steady_path"]
    counts = [mix[key] for key in ("total", "matrix", "valu", "lds", "vmem")]
    assert (*counts, kernel["vgprs"]) == HOT_LOOPS[name]
    assert kernel["undecoded_words"] == 0
