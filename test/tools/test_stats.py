"""flyc stats and flyc diff."""

import re
from collections import Counter

import pytest
from llvm_tools import FAULTS, build, listing, llvm


@pytest.fixture
def builds(tmp_path):
    return [build(FAULTS / f"waterfall.{kind}.ll", tmp_path) for kind in ("bad", "good")]


def opcodes(path):
    names = [re.sub(r"_e32|_e64", "", text.split()[0]) for text, _ in listing(path).values()]
    return Counter(names[: names.index("s_endpgm") + 1])


def test_stats_agree_with_objdump(flyc, builds):
    (kernel,) = flyc.json("stats", builds[0])["kernels"]
    assert kernel["instructions"]["opcodes"] == opcodes(builds[0])
    assert kernel["instructions"]["total"] == opcodes(builds[0]).total()
    assert (kernel["loops"], kernel["waterfall_loops"]) == (1, 1)
    assert kernel["hot_loop"]["steady_path"]["opcodes"]["v_readfirstlane_b32"] == 4
    assert re.search(r"v_readfirstlane_b32 +4 +4 +4\n", flyc("stats", builds[0]).stdout)


@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1201", "gfx1250"])
def test_occupancy_agrees_with_llvm(flyc, tmp_path, arch):
    source = tmp_path / "k.ll"
    with source.open("w") as out:
        for i, (vgpr, lds) in enumerate([(3, 4), (64, 4), (96, 4), (130, 4), (255, 4), (3, 40960)]):
            out.write(
                f"@lds{i} = addrspace(3) global [{lds} x i8] poison\n"
                f'define amdgpu_kernel void @k{i}() "amdgpu-flat-work-group-size"="256,256" {{\n'
                f'  call void asm sideeffect "", "~{{v{vgpr}}}"()\n'
                f"  store volatile i8 0, ptr addrspace(3) @lds{i}\n  ret void\n}}\n"
            )
    target = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    expected = re.findall(r"; Occupancy: (\d+)", llvm("llc", *target, source, "-o", "-"))
    kernels = flyc.json("stats", build(source, tmp_path, arch))["kernels"]
    assert [kernel["occupancy"] for kernel in kernels] == list(map(int, expected))


def test_diff(flyc, builds):
    before, after = map(opcodes, builds)
    (kernel,) = flyc.json("diff", *builds)["kernels"]
    assert kernel["opcodes"] == {
        name: {"before": before[name], "after": after[name]} for name in before | after
    }
    table = flyc("diff", *builds).stdout
    assert re.search(r"waterfall loops +1 +0 +-1 \(-100\.0%\)", table)
    assert re.search(rf"instructions +{before.total()} +{after.total()} ", table)
    assert "s_endpgm" not in table


def test_diff_pairs_kernels_by_name(flyc, tmp_path, builds):
    other = build(FAULTS / "lds_race.good.ll", tmp_path)
    objects = [path.with_suffix(".o") for path in (other, builds[1])]
    llvm("ld.lld", "-shared", *objects, "-o", tmp_path / "both.hsaco")
    report = flyc.json("diff", builds[0], "both.hsaco")
    assert [kernel["after"] for kernel in report["kernels"]] == ["waterfall"]
    assert (report["only_before"], report["only_after"]) == ([], ["lds_race"])
    assert len(flyc.json("stats", "both.hsaco", "--kernel", "race")["kernels"]) == 1


def test_bad_input(flyc, builds):
    assert "not a code object" in flyc("stats", FAULTS / "waterfall.bad.ll", status=1).stderr
    assert "'waterfall'" in flyc("stats", builds[0], "--kernel", "waterfoll", status=1).stderr
    assert "absent" in flyc("diff", builds[0], "absent", status=1).stderr
    flyc("diff", builds[0], status=2)
