"""flyc check, on code objects and on LLVM IR."""

import pytest
from llvm_tools import FAULTS, build, llvm

# lds_race needs two waves to run, and is the emulator's to find.
FAULT_IDS = {
    "tr_read_wait": ("unwaited-result", "store"),
    "scc_clobber": ("undeclared-clobber", "call void asm"),
    "waterfall": ("waterfall", "buffer.store"),
    "dma_drain": ("prefetch-drain", "%x0 = load"),
}


def findings(flyc, *words, status=0):
    return flyc.json("check", *words, status=status)["files"][0]["findings"]


def kernel(folder, body):
    path = folder / "k.ll"
    path.write_text(
        f"define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {{\n{body}\nret void\n}}\n"
    )
    return path


@pytest.mark.parametrize("name", FAULT_IDS)
def test_a_fault_is_reported_at_its_line(flyc, name):
    path = FAULTS / f"{name}.bad.ll"
    (finding,) = findings(flyc, path, "--strict", status=1)
    id, culprit = FAULT_IDS[name]
    assert finding["id"] == id
    assert finding["file"] == str(path)
    assert culprit in path.read_text().splitlines()[finding["line"] - 1]


@pytest.mark.parametrize("path", sorted(FAULTS.glob("*.good.ll")), ids=lambda path: path.name)
def test_a_mended_fault_is_clean(flyc, tmp_path, path):
    assert findings(flyc, path, "--strict") == []
    assert findings(flyc, build(path, tmp_path), "--strict") == []


@pytest.mark.parametrize("name", ["tr_read_wait", "waterfall", "dma_drain"])
def test_a_fault_is_found_in_the_code_object_too(flyc, tmp_path, name):
    (finding,) = findings(flyc, build(FAULTS / f"{name}.bad.ll", tmp_path), "--strict", status=1)
    assert finding["id"] == FAULT_IDS[name][0]


def test_exit_status_follows_the_policy(flyc):
    error, warning = FAULTS / "tr_read_wait.bad.ll", FAULTS / "waterfall.bad.ll"
    assert "1 error, 0 warnings" in flyc("check", error, status=1).stdout
    assert "no findings" in flyc("check", error, "--allow", "unwaited-result").stdout
    assert "warning: " in flyc("check", warning).stdout
    assert "error: " in flyc("check", warning, "--strict", status=1).stdout
    assert "'waterfall'" in flyc("check", warning, "--allow", "waterfal", status=2).stderr


def test_it_says_what_it_could_not_analyse(flyc):
    assert "not analysed" in flyc("check", FAULTS / "dma_drain.good.ll").stdout


def test_bitcode_and_utf16(flyc, tmp_path):
    source = FAULTS / "scc_clobber.bad.ll"
    llvm("llvm-as", source, "-o", tmp_path / "k.bc")
    (tmp_path / "k.ll").write_text(source.read_text(), encoding="utf-16")
    assert findings(flyc, "k.bc", status=1)[0]["id"] == "undeclared-clobber"
    assert "UTF-16" in flyc("check", "k.ll", status=1).stderr


@pytest.mark.parametrize(
    ("text", "faulty", "mended", "message"),
    [
        ("v_cmp_eq_u32 $1, $1\\0Av_mov_b32 $0, 0", "=v,v", "=v,v,~{vcc}", "writes vcc"),
        ("s_mov_b32 m0, $1\\0Av_mov_b32 $0, 0", "=v,s", "=v,s,~{m0}", "writes m0"),
        ("v_mov_b64 v[8:9], 0\\0Av_mov_b32 $0, 0", "=v,v,~{v8}", "=v,v,~{v[8:9]}", "writes v9,"),
        ("v_mov_b32 v3, $1", "=v,v", "={v3},v", "writes v3"),
        ("v_add_u32 $1, 1, $1", "=v,v", "=v,0", "writes its input $1"),
        (
            "v_mov_b32 $0, 1\\0Av_add_u32 $0, $0, $1",
            "=v,v",
            "=&v,v",
            "writes $0 before it reads $1",
        ),
        ("ds_write_b32 $1, $1", "=v,v", "=v,v,~{memory}", "writes memory"),
    ],
)
def test_clobbers(flyc, tmp_path, text, faulty, mended, message):
    def check(constraints, status):
        body = f'%x = call i32 asm "{text}", "{constraints}"(i32 %n)\n'
        body += "store i32 %x, ptr addrspace(1) %p"
        return findings(flyc, kernel(tmp_path, body), "--arch", "gfx942", "--strict", status=status)

    (finding,) = check(faulty, status=1)
    assert (finding["id"], finding["line"]) == ("undeclared-clobber", 2)
    assert message in finding["message"]
    assert check(mended, status=0) == []


def test_an_instruction_that_llvm_wrongly_selects(flyc, tmp_path):
    path = kernel(
        tmp_path,
        "%f = load float, ptr addrspace(1) %p\n"
        "%x = call i32 @llvm.amdgcn.cvt.scalef32.pk.fp4.f32("
        "i32 %n, float %f, float %f, float %f, i32 0)\n"
        "store i32 %x, ptr addrspace(1) %p",
    )
    assert findings(flyc, path, "--arch", "gfx950") == []
    (finding,) = findings(flyc, path, "--arch", "gfx942", status=1)
    assert (finding["id"], finding["line"]) == ("illegal-instruction", 3)


def test_too_much_lds_in_ir(flyc, tmp_path):
    path = kernel(tmp_path, "store volatile i32 %n, ptr addrspace(3) @tile")
    path.write_text(path.read_text() + "@tile = addrspace(3) global [70000 x i8] poison\n")
    assert findings(flyc, path, "--arch", "gfx950") == []
    (finding,) = findings(flyc, path, "--arch", "gfx942", status=1)
    assert finding["id"] == "lds-overflow"
    assert "70000" in finding["message"] and "65536" in finding["message"]


def test_a_real_spill(flyc, tmp_path):
    def live_across(clobbered):
        return kernel(
            tmp_path,
            "%x = load volatile <32 x i32>, ptr addrspace(1) %p\n"
            f'call void asm sideeffect "", "{",".join(f"~{{v{i}}}" for i in range(clobbered))}"()\n'
            "store volatile <32 x i32> %x, ptr addrspace(1) %p",
        )

    assert findings(flyc, live_across(8), "--arch", "gfx1201") == []
    assert [f["id"] for f in findings(flyc, live_across(256), "--arch", "gfx1201")] == ["spill"]


def test_bad_input_is_named_and_the_rest_is_checked(flyc, tmp_path):
    good = build(FAULTS / "waterfall.good.ll", tmp_path)
    (tmp_path / "cut.hsaco").write_bytes(good.read_bytes()[:900])
    (tmp_path / "empty").touch()
    (tmp_path / "prose.txt").write_text("\nhello\n")
    kernel(tmp_path, "%x = add i32 %x, 1").rename(tmp_path / "invalid.ll")
    kernel(tmp_path, "")
    done = flyc(
        "check", "cut.hsaco", "empty", "prose.txt", "absent", "invalid.ll", "k.ll", good, status=1
    )
    for message in [
        "cut.hsaco: error: the code object is damaged",
        "empty: error: neither",
        "prose.txt:2: error: neither",
        "absent",
        "invalid.ll: error: the IR is not valid",
        "--arch",
    ]:
        assert message in done.stderr
    assert "no findings" in done.stdout
    assert "is for gfx950" in flyc("check", good, "--arch", "gfx942", status=1).stderr


def test_ir_that_does_not_compile(flyc, tmp_path):
    for body, cause in [
        ('call void asm sideeffect "v_bogus", ""()', "v_bogus"),
        ("call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)", "tensorcnt"),
    ]:
        assert cause in flyc("check", kernel(tmp_path, body), "--arch", "gfx942", status=1).stderr
