"""flyc run."""

import json
import re

import numpy as np
import pytest

EMULATE = ("--emulate", "gfx950")


@pytest.mark.parametrize(
    ("dtype", "arch"), [("mxfp4", "gfx950"), ("bf16", "gfx950"), ("bf16", "gfx942")]
)
def test_gemm_from_a_captured_graph(flyc, dtype, arch):
    words = f"run gemm dtype={dtype} M=33 N=256 K=512 --emulate {arch} --graph --check"
    lines = flyc(*words.split()).stdout.splitlines()
    assert lines[1] == f"ran on emulated {arch}, from a captured graph"
    assert lines[-1] == "PASS"


def test_a_profile_shows_the_launched_geometry(flyc):
    words = "run mega_moe M=3 dispatch_blocks=3 dispatch_warps=2 compute_units=2 --emulate gfx1250"
    run = (*words.split(), "--profile")
    chosen = {"MEGA_DISPATCH": "tdm"}
    text = flyc(*run, "--check", env=chosen).stdout
    assert re.search(r"^mega_moe_dispatch_tdm_3x2 +3 x 2 +\d+ +1 ", text, re.MULTILINE)
    assert "not a GPU's" in text
    memset, dispatch, *_ = flyc.json(*run, env=chosen)["profile"]
    assert memset["name"] == "memset"
    assert (dispatch["blocks"], dispatch["waves"], dispatch["calls"]) == (3, 2, 1)
    assert dispatch["lds_bytes"] >= 2 * 256 * 2
    assert "leave out --graph" in flyc(*run, "--graph", status=2).stderr


@pytest.mark.parametrize(
    ("words", "selection"),
    [
        ("M=4", "direct path: every guard holds"),
        ("M=5", "general path: guard 9 fails, as M is 5, not 1 to 4"),
        ("M=5 bias2=true", "general path: guard 7 fails, as there is a bias"),
    ],
)
def test_moe_says_which_path_it_took(flyc, words, selection):
    done = flyc(*f"run moe H=64 I=32 {words} --emulate gfx1201 --graph --check".split())
    lines = done.stdout.splitlines()
    assert (lines[1], lines[-1]) == (selection, "PASS")


def test_a_moe_that_no_path_supports_runs_nothing(flyc):
    done = flyc("run", "moe", "dtype=mxfp4", "--emulate", "gfx1201", status=1)
    assert "no path supports this call: gfx1201 has no matrix instruction" in done.stderr
    assert done.stdout == ""


def test_with_no_gpu_it_emulates_and_says_so(flyc):
    done = flyc("run", "vector_add", "--check", env={"FLYC_HIP_LIBRARY": "/no/such/library.so"})
    assert done.stderr == "flyc: no GPU was found, so this emulates gfx950\n"
    assert "\033" not in done.stdout


def test_the_environment_chooses_the_device(flyc):
    report = flyc.json("run", "vector_add", "--device", "1", env={"FLYC_EMULATE": "gfx942:2"})
    assert (report["arch"], report["emulated"], report["passed"]) == ("gfx942", True, None)


def test_files_give_the_inputs_and_their_sizes(flyc):
    a, b = np.random.default_rng(0).standard_normal((2, 1237), dtype=np.float32)
    np.save(flyc.folder / "a.npy", a)
    np.save(flyc.folder / "b=2.npy", b.astype(">f4"))
    files = ("--in", "a=a.npy", "--in", "b=b=2.npy", "--out", "c=c.npy")
    flyc("run", "vector_add", *files, *EMULATE, "--check")
    np.testing.assert_array_equal(np.load(flyc.folder / "c.npy"), a + b)


def test_a_files_size_selects_the_configuration(flyc, samples):
    for n, waves in ((10, 1), (2000, 4)):
        np.save(flyc.folder / "x.npy", np.ones(n, np.float32))
        report = flyc.json("run", samples, "--kernel", "scale", "--in", "x=x.npy", *EMULATE)
        assert (report["settings"]["n"], report["settings"]["waves"]) == (n, waves)


def test_the_seed_fixes_the_inputs(flyc):
    def result(seed):
        flyc("run", "vector_add", "n=50", "--seed", seed, "--out", "c=c.npy", *EMULATE)
        return np.load(flyc.folder / "c.npy").tolist()

    assert result(5) == result(5) != result(6)


def test_a_mismatch_fails_and_says_where(flyc, samples):
    words = ("run", samples, "--kernel", "scale", "fault=one_wrong", *EMULATE, "--check")
    assert flyc(*words, status=1).stdout.endswith("FAIL\n")
    y = flyc.json(*words, status=1)["outputs"]["y"]
    assert (y["ok"], y["mismatches"], y["first_mismatch"]["coordinate"]) == (False, 1, [1234])


def test_an_artifact_runs_on_its_own_target_only(flyc):
    flyc("compile", "vector_add", "--arch", "gfx942", "-o", "add")
    assert "PASS" in flyc("run", "add", "n=77", "--emulate", "gfx942", "--check").stdout
    refused = flyc("run", "add", *EMULATE, status=1).stderr
    assert "gfx942" in refused
    assert "gfx950" in refused


def test_an_artifact_of_an_unknown_kernel_needs_sizes_and_has_no_reference(flyc, samples):
    flyc("compile", samples, "--kernel", "scale", "--arch", "gfx950")
    assert "n has no value" in flyc("run", "scale.hsaco", *EMULATE, status=2).stderr
    assert "y: f32[5] = " in flyc("run", "scale.hsaco", "n=5", *EMULATE).stdout
    refused = flyc("run", "scale.hsaco", "n=5", "--check", *EMULATE, status=1)
    assert "needs a reference" in refused.stderr


def test_a_namesake_of_a_library_kernel_does_not_borrow_its_reference(flyc):
    def compile_as_softmax(name):
        text = flyc("compile", name, "--arch", "gfx950", "--emit", "fly").stdout
        (flyc.folder / "mine.mlir").write_text(text.replace(f"@{name}", "@softmax"))
        flyc("compile", "mine.mlir", "--arch", "gfx950")

    compile_as_softmax("vector_add")
    assert flyc.json("run", "softmax.hsaco", "n=10", *EMULATE)["settings"] == {"n": 10}
    refused = flyc("run", "softmax.hsaco", "n=10", "--check", *EMULATE, status=1)
    assert "run the source that registers 'softmax'" in refused.stderr

    compile_as_softmax("rmsnorm")
    for command, *flags in (("run", "--check", *EMULATE), ("bench", "--model")):
        refused = flyc(command, "softmax.hsaco", "epsilon=1", *flags, status=1)
        assert "cannot borrow the reference of the library's softmax(x:" in refused.stderr


def test_a_failure_names_the_row_that_caused_it(flyc):
    release = flyc("--version").stdout.split()[1]
    row = f"softmax | gfx950 | M=4 N=64 | threads=7 vectors=1 | 1 | estimated | {release}"
    (flyc.folder / "tuning.txt").write_text(f"flyc-tuning 1\n{row}\n")
    for command, flag in (("run", "--emulate"), ("compile", "--arch"), ("estimate", "--arch")):
        refused = flyc(command, "softmax", "M=4", "N=64", flag, "gfx950", status=1)
        assert refused.stderr.count("tuning.txt:2: note: this row") == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("vector_add N=5", 2, "did you mean 'n'"),
        ("vector_add n=-1", 2, "n=-1"),
        ("vector_add --arch gfx942", 2, "give --emulate TARGET"),
        ("vector_add n=99999999999", 1, "must be at most"),
        ("vector_add --in aa=five.npy", 2, "did you mean 'a'"),
        ("vector_add --in c=five.npy", 2, "unknown input 'c'"),
        ("vector_add --out a=out.npy", 2, "unknown output 'a'"),
        ("vector_add --in five.npy", 2, "expected name=value"),
        ("vector_add --in a=none.npy", 1, "none.npy"),
        ("vector_add --in a=cut.npy", 1, "cut.npy"),
        ("vector_add --in a=five.npy n=6", 1, "a must be f32[6], but the array given is f32[5]"),
        ("vector_add --in a=five.npy --in b=six.npy", 1, "n is 5 in a but 6 in b"),
        ("gemm K=7", 1, "K is 7, but must be a multiple of"),
        ("missing.hsaco", 1, "cannot read missing.hsaco"),
        ("five.npy", 1, "five.npy"),
    ],
)
def test_bad_arguments_are_named(flyc, words, status, message):
    np.save(flyc.folder / "five.npy", np.ones(5, np.float32))
    np.save(flyc.folder / "six.npy", np.ones(6, np.float32))
    (flyc.folder / "cut.npy").write_bytes((flyc.folder / "five.npy").read_bytes()[:-3])
    assert message in flyc("run", *words.split(), *EMULATE, status=status).stderr


@pytest.fixture
def flawed(flyc):
    """The words that run one of three kernels, each of which reverses 256 values through LDS."""
    (flyc.folder / "flawed.cpp").write_text("""#include <flyc/Builder.h>
#include <flyc/Registry.h>
using namespace flyc;
void reverse(Kernel &k, int stride, bool waits, bool prints) {
  View a = k.in("a", f32, {256}), c = k.out("c", f32, {256});
  k.grid({1}, {.waves = 4});
  Value t = threadId();
  View s = k.shared("s", f32, Layout::rowMajor({256 * stride}));
  store(s, {t * stride}, load(a, {t}));
  if (waits) barrier();
  store(c, {t}, load(s, {(255 - t) * stride}));
  if (prints) print("thread {}", {t});
}
void strided(Kernel &k) { reverse(k, 32, true, false); }
void racy(Kernel &k) { reverse(k, 1, false, false); }
void talkative(Kernel &k) { reverse(k, 1, true, true); }
extern "C" void flycRegister(Registry &r) {
  r.add("strided", strided);
  r.add("racy", racy);
  r.add("talkative", talkative);
}
""")
    return ("run", "flawed.cpp", *EMULATE, "--kernel")


def test_bank_conflicts_are_warnings(flyc, flawed):
    warned = flyc(*flawed, "strided").stderr
    assert re.search(r"flawed.cpp:9: warning: .*\[bank-conflict]\n  in strided at .*: ds_w", warned)
    report = flyc.json(*flawed, "strided", "--strict", status=1)
    found = [(f["id"], f["severity"], f["line"]) for f in report["findings"]]
    assert found == [("bank-conflict", "error", 9), ("bank-conflict", "error", 11)]
    assert report["passed"] is False
    assert flyc(*flawed, "strided", "--strict", "--allow", "bank-conflict").stderr == ""


def test_a_finding_or_a_print_appears_once_and_leaves_the_json_valid(flyc, flawed):
    failed = flyc(*flawed, "racy", "--json", status=1)
    (finding,) = json.loads(failed.stdout)["findings"]
    assert finding["id"] in ("data-race", "uninitialized-read")
    assert (finding["kernel"], finding["instruction"][:3]) == ("racy", "ds_")
    assert finding["line"] in (9, 11)
    assert failed.stderr.count(finding["message"]) == 1

    printed = flyc(*flawed, "talkative", "--json")
    assert json.loads(printed.stdout)["findings"] == []
    assert printed.stderr.count("thread 255\n") == 1


def test_a_zero_that_asks_for_a_choice_reports_the_choice(flyc):
    words = ("run", "gemm", "M=33", "N=64", "K=128", *EMULATE)
    assert flyc.json(*words, "tile_m=0")["settings"] == flyc.json(*words)["settings"]
