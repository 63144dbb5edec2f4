"""flyc estimate: its reports, its traces and its refusals."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvm_tools import FAULTS, build

GEMM = ("gemm", "tile_m=128", "tile_n=128", "M=4096", "N=4096")
ONE_WAVE = ("--grid", 1, "--block", 64)

# Each lane reads LDS 64 times, `stride` dwords from its neighbour.
STRIDED_READS = """
@lds = internal addrspace(3) global [8192 x i32] poison
define amdgpu_kernel void @reads(ptr addrspace(1) %out, i32 %stride) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %lane, %stride
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [0, %entry], [%total, %loop]
  %index = add i32 %first, %i
  %place = getelementptr i32, ptr addrspace(3) @lds, i32 %index
  %value = load volatile i32, ptr addrspace(3) %place
  %total = add i32 %sum, %value
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 64
  br i1 %more, label %loop, label %done
done:
  store i32 %total, ptr addrspace(1) %out
  ret void
}
"""


# 256 stores through a descriptor whose address a vector load has fetched, and MOVE has passed on.
TABLE_STORES = """
define amdgpu_kernel void @stores(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %entry.place = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %zero = load i32, ptr addrspace(1) %entry.place
  %offset = MOVE
  %base = getelementptr i8, ptr addrspace(1) %out, i32 %offset
  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
      ptr addrspace(1) %base, i16 0, i64 256, i32 159744)
  %place = shl i32 %lane, 2
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(
      i32 %i, ptr addrspace(8) %buffer, i32 %place, i32 0, i32 0)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 256
  br i1 %more, label %loop, label %done
done:
  ret void
}
"""


def drained(code):
    """A gfx9 code object in which every wait for vector memory has become `vmcnt(0)`."""
    words = np.frombuffer(code, np.uint32, len(code) // 4).copy()
    count_bits = np.uint32(0xC00F)
    words[(words >> 16 == 0xBF8C) & (words & count_bits != count_bits)] &= ~count_bits
    return words.tobytes() + code[words.nbytes :]


def slices_of(events):
    """The trace's slices, which Perfetto drops if two of a thread overlap without nesting."""
    slices, ends = [event for event in events if event["ph"] == "X"], {}
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        begin, stack = round(event["ts"] * 1000), ends.setdefault(event["tid"], [])
        end = begin + round(event["dur"] * 1000)
        while stack and stack[-1] <= begin:
            stack.pop()
        assert begin <= end <= (stack[-1] if stack else end), event
        stack.append(end)
    return slices


def fault_pair(flyc, name, *arguments):
    """The estimates of the faulty and the fixed kernel."""
    words = [word for argument in arguments for word in ("--arg", argument)]
    objects = [build(FAULTS / f"{name}.{kind}.ll", flyc.folder) for kind in ("bad", "good")]
    return [flyc.json("estimate", path, *ONE_WAVE, *words) for path in objects]


def test_a_drained_prefetch_is_slower(flyc):
    bad, good = fault_pair(flyc, "dma_drain", "buffer:512", "buffer:512")
    assert bad["microseconds"] > good["microseconds"]
    assert bad["launches"][0]["stalls"][0]["instruction"] == "s_waitcnt vmcnt(0)"


def test_a_gemm_whose_prefetch_is_drained_is_much_slower(flyc):
    sizes = ("M=32", "N=8192", "K=8192")
    flyc("compile", "gemm", "dtype=mxfp4", *sizes, "--arch", "gfx950", "-o", "good.hsaco")
    (flyc.folder / "bad.hsaco").write_bytes(drained((flyc.folder / "good.hsaco").read_bytes()))
    good, bad = (flyc.json("estimate", f"{kind}.hsaco", *sizes) for kind in ("good", "bad"))
    assert bad["microseconds"] > 1.2 * good["microseconds"]
    worst = bad["launches"][-1]["stalls"][0]
    assert worst["reason"] == "memory wait"
    assert "vmcnt(0)" in worst["instruction"]


def test_a_waterfall_loop_is_slower(flyc):
    def time_with(move):
        source = flyc.folder / "stores.ll"
        source.write_text(TABLE_STORES.replace("MOVE", move))
        code = build(source, flyc.folder)
        return flyc.json("estimate", code, *ONE_WAVE, "--arg", "buffer:256")["microseconds"]

    good = time_with("call i32 @llvm.amdgcn.readfirstlane.i32(i32 %zero)")
    assert time_with("add i32 %zero, 0") > 1.2 * good


def test_a_bank_conflict_is_slower(flyc):
    source = flyc.folder / "reads.ll"
    source.write_text(STRIDED_READS)
    launch = (build(source, flyc.folder), "--grid", 256, "--block", 64, "--arg", "buffer:4")
    good, bad = (flyc.json("estimate", *launch, "--arg", f"i32:{stride}") for stride in (1, 64))
    assert bad["microseconds"] > 1.1 * good["microseconds"]
    assert good["launches"][0]["bank_conflict_share"] == 0
    # All 32 lanes of a phase meet in one bank.
    assert bad["launches"][0]["bank_conflict_share"] == pytest.approx(31 / 32)


def test_a_large_gemm_needs_no_data_and_is_bound_by_the_matrix_pipe(flyc):
    size = 65536  # 24 GiB of tensors
    report = flyc.json("estimate", "gemm", f"M={size}", f"N={size}", f"K={size}")
    (launch,) = report["launches"]
    assert (report["product"], launch["bound"]) == ("MI355X", "matrix")
    assert launch["matrix_flops"] == pytest.approx(2 * size**3, rel=0.01)
    assert 800 < 2 * size**3 / report["microseconds"] / 1e6 < 2500
    assert report["calibrated"] is True
    assert launch["recorded_workgroups"] < 10
    assert all(".cpp:" in stall["place"] for stall in launch["stalls"][:3])


def test_a_stream_is_bound_by_memory(flyc):
    n = 1 << 28
    report = flyc.json("estimate", "vector_add", f"n={n}", "--arch", "gfx942")
    assert report["launches"][0]["bound"] == "memory"
    assert report["launches"][0]["memory_bytes"] == pytest.approx(12 * n, rel=0.01)
    assert 2.5 < 12 * n / report["microseconds"] / 1e6 < 5.3
    slower = flyc.json("estimate", "vector_add", f"n={n}", "--arch=gfx942", "--product=MI308X")
    assert slower["microseconds"] > report["microseconds"]


@pytest.mark.parametrize("arch", ["gfx1201", "gfx1250"])
def test_a_target_without_measurements_is_labelled(flyc, arch):
    words = ("estimate", "vector_add", "n=100000", "--arch", arch)
    assert "uncalibrated" in flyc(*words, "--trace", "t.json").stdout
    assert "uncalibrated" in (flyc.folder / "t.json").read_text()
    assert flyc.json(*words)["calibrated"] is False


def test_the_trace_shows_workgroups_waves_and_stalls(flyc):
    report = flyc.json("estimate", *GEMM, "K=4096", "--trace", "t.json")
    events = json.loads((flyc.folder / "t.json").read_text())["traceEvents"]
    threads = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert any(name.endswith("wave 3") for name in threads)
    assert any("wave" not in name for name in threads)
    slices = slices_of(events)
    assert {"barrier", "memory wait", "Pipeline"} <= {event["name"] for event in slices}
    assert max(event["ts"] + event["dur"] for event in slices) <= report["microseconds"] + 0.01


def test_the_trace_of_mega_moe_shows_ranks_roles_and_spin_waits(flyc):
    layer = ("ranks=2", "E=8", "H=512", "I=512", "topk=2", "M=64", "max_tokens=256")
    report = flyc.json("estimate", "mega_moe", *layer, "compute_units=16", "--trace", "t.json")
    events = json.loads((flyc.folder / "t.json").read_text())["traceEvents"]
    processes = {e["args"]["name"]: e["pid"] for e in events if e["name"] == "process_name"}
    slices = slices_of(events)
    for rank in (0, 1):
        own = [e for e in slices if e["pid"] == processes[f"rank {rank}: mega_moe_stage1"]]
        assert "spin wait" in {event["name"] for event in own}
        holders = {
            role: {event["tid"] for event in own if event["name"] == role}
            for role in ("Planner", "Sender", "Pipeline")
        }
        assert all(holders.values()), holders
        assert len(holders["Planner"]) == 1
        assert not holders["Planner"] & holders["Sender"]
    end = max(event["ts"] + event["dur"] for event in slices)
    assert end == pytest.approx(report["microseconds"], abs=0.01)


@pytest.mark.skipif(not os.environ.get("FLYC_AITER_DIR"), reason="FLYC_AITER_DIR is not set")
@pytest.mark.parametrize(
    ("path", "slices"),
    [
        ("gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_256x256.co", 1),
        ("gfx950/bf16gemm/bf16gemm_fp32bf16_tn_48x64_splitk_clean.co", 4),
        ("gfx950/fp8gemm_blockscale/fp8gemm_bf16_blockscale_BpreShuffle_64x128.co", 1),
        ("gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_64x128.co", 1),
    ],
)
def test_calibration_times_amds_gemms_as_the_command_does(flyc, path, slices):
    bench = Path(__file__).parents[2] / "bench"
    code, (m, n, k) = Path(os.environ["FLYC_AITER_DIR"], "hsa", path), (768, 512, 4096)

    def python(*words):
        command = [sys.executable, "-B", *map(str, words)]
        return subprocess.check_output(command, cwd=bench, env=flyc.env, text=True)

    options = python("vendor_launches.py", code, m, n, k, "--slices", slices).split()
    report = flyc.json("estimate", *options)
    assert report["launches"][0]["matrix_flops"] == 2 * m * n * k
    replayed = python(
        "-c",
        f"""from recordings import Emulator, Gemm, Path
emulator = Emulator(Path("{flyc.build}/lib/libflyc_hipemu.so"))
gemm = Gemm(Path("{code}"), {m}, {n}, {k}, {slices})
print(emulator.microseconds(emulator.record(gemm, "{report["arch"]}", ""), {{}}))""",
    )
    assert float(replayed) == pytest.approx(report["microseconds"])


def test_an_artifact_gives_what_its_kernel_gives(flyc):
    flyc("compile", *GEMM, "K=512", "--arch", "gfx950", "-o", "gemm.hsaco")
    ready = flyc.json("estimate", "gemm.hsaco", "M=4096", "N=4096", "K=512")
    assert ready["microseconds"] == flyc.json("estimate", *GEMM, "K=512")["microseconds"]
    assert "not gfx942" in flyc("estimate", "gemm.hsaco", "--arch", "gfx942", status=2).stderr
    refused = flyc("estimate", "gemm.hsaco", "tile_m=64", status=2)
    assert "compiled with tile_m=128" in refused.stderr


def test_a_buffer_can_hold_a_file(flyc):
    waterfall = build(FAULTS / "waterfall.good.ll", flyc.folder)
    np.save(flyc.folder / "table.npy", np.array([0, 0x1234000], np.uint64))
    words = ("estimate", waterfall, *ONE_WAVE, "--arg", "npy:table.npy", "--arg", "8=buffer:256")
    assert "at 0x1234000, which is in no allocation" in flyc(*words, status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("--grid", 1), 2, "needs both --grid and --block"),
        (("--grid", "1,1,1,1", "--block", 64), 2, "at most three"),
        (("--grid", 0, "--block", 64), 2, "--grid"),
        (("--grid", 1, "--block", 128), 1, "more than the 64 threads"),
        ((*ONE_WAVE, "--arg", "bufer:4"), 2, "did you mean 'buffer'"),
        ((*ONE_WAVE, "--arg", "7"), 2, "TYPE:VALUE"),
        ((*ONE_WAVE, "--symbol", "dma_drian"), 2, "did you mean 'dma_drain'"),
        ((*ONE_WAVE, "--product", "MI300X"), 1, "the MI300X is a gfx942"),
        ((*ONE_WAVE, "--product", "MI355"), 1, "did you mean 'MI355X'"),
        (("--arch", "sm_90"), 1, "the model does not cover sm_90"),
        ((*ONE_WAVE, "--arg", "buffer:512", "--arg", "buffer:16"), 1, "out-of-bounds"),
    ],
)
def test_a_bad_launch_is_named(flyc, words, status, message):
    code = build(FAULTS / "dma_drain.good.ll", flyc.folder)
    assert message in flyc("estimate", code, *words, status=status).stderr


def test_a_workgroup_that_runs_too_long_is_reported(flyc):
    source = flyc.folder / "reads.ll"
    source.write_text(STRIDED_READS.replace("%next = add i32 %i, 1", "%next = and i32 %value, 1"))
    words = ("estimate", build(source, flyc.folder), *ONE_WAVE, "--arg", "buffer:4")
    error = flyc(*words, env={"FLYC_EMULATE_STEP_LIMIT": "1000"}, status=1).stderr
    assert "[deadlock]" in error


def test_a_mistyped_size_is_named(flyc):
    assert "unknown" in flyc("estimate", "vector_add", "m=5", status=2).stderr
