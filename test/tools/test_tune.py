"""flyc tune, bench and gate. With no GPU, the emulator stands in for the device."""

import os
import signal

import pytest
from conftest import BUILD, ROOT

PLUGIN = BUILD / "test/lib/tunable_kernel.so"
KERNEL = (PLUGIN, "--kernel", "accumulate")
MODEL = ("--arch", "gfx950", "--model")
DEVICE = ("--device", "0")
QUICK = ("--rounds", "5", "--milliseconds", "1")


@pytest.fixture(autouse=True)
def device(flyc):
    if os.environ.get("FLYC_TEST_DEVICE") != "1":
        flyc.env |= {"FLYC_EMULATE": "gfx950", "FLYC_SANITIZE": "0"}
    return flyc.env


def dropped(report):
    return {c["parameters"]["style"]: c["dropped"] for c in report["candidates"] if c["dropped"]}


def test_the_device_drops_every_kind_of_bad_candidate(flyc):
    (report,) = flyc.json("tune", *KERNEL, *DEVICE)
    reasons = dropped(report)
    assert set(reasons) == {
        "wrong",
        "wrong_when_large",
        "spills",
        "refused",
        "needs_even",
        "other_arguments",
    }
    assert reasons["wrong_when_large"].startswith("wrong at full size: y: 4608 of 281088 elements")
    assert "spilled" in reasons["spills"]
    assert "this style is refused" in reasons["refused"]
    assert "multiple of 2" in reasons["needs_even"]
    assert "other arguments" in reasons["other_arguments"]


@pytest.mark.parametrize("name", ["accumulate", "unreferenced"])
def test_the_model_finds_the_fast_and_right_one_and_it_is_then_used(flyc, name):
    words = (PLUGIN, "--kernel", name)
    (report,) = flyc.json("tune", *words, "n=2001", "style=wrong,good", *MODEL)
    assert (report["chosen"], report["method"]) == ({"style": "good"}, "estimated")
    assert report["microseconds"] < report["incumbent_microseconds"]

    def style(*settings, **options):
        compiled = flyc.json("compile", *words, *settings, "--arch", "gfx950", **options)
        return compiled["targets"][0]["parameters"]["style"]

    assert style("n=2001") == "good"
    assert style("n=2002") == style("n=2001", env={"FLYC_TUNING": "off"}) == "slow"

    (report,) = flyc.json("tune", *words, "n=1999", "style=wrong", *MODEL)
    assert report["chosen"] == {"style": "slow"}
    assert dropped(report)["wrong"].startswith("wrong at n=")


def test_a_kernel_of_several_ranks_is_checked_by_its_own_trial(flyc):
    layer = ("mega_moe", "M=5", "compute_units=8")
    assert flyc.json("bench", *layer, *MODEL)["a"]["checked_at"]["M"] == 5
    assert "give --model" in flyc("bench", *layer, "--no-check", *DEVICE, status=2).stderr
    large = ("mega_moe", "H=7168", "I=3072", "E=64", "--limit", "1")
    assert "give --no-check" in flyc("tune", *large, *MODEL, status=2).stderr


def test_an_uncalibrated_target_is_labelled(flyc):
    report = flyc.json("bench", "vector_add", "--arch", "gfx1201", "--model")
    assert report["method"] == "estimated, uncalibrated"


def test_it_goes_on_after_being_killed(flyc):
    words = ("tune", "softmax", "M=4096", "N=1024", "--limit", "6", *MODEL)
    with flyc.start(*words) as first:
        next(line for line in first.stderr if "[3/6]" in line)
        first.send_signal(signal.SIGKILL)
    (report,) = flyc.json(*words)
    resumed = [c["resumed"] for c in report["candidates"] if not c["dropped"]]
    assert resumed[1:3] == [True, True]
    assert not list(flyc.folder.glob("*.progress"))


def test_candidates_compiled_ahead_are_tuned_from_their_folder(flyc):
    arch = flyc.json("run", "vector_add", "n=1")["arch"]
    problem = ("gemm", "dtype=int8", "M=16", "N=128", "K=512")
    flyc("tune", *problem, "--arch", arch, "--limit", "3", "--compile-to", "ahead")
    assert len(list((flyc.folder / "ahead").glob("*.hsaco"))) == 3
    (report,) = flyc.json("tune", "ahead", *DEVICE, "-o", "found.txt")
    assert [c["dropped"] for c in report["candidates"]] == [None] * 3
    ran = flyc.json("run", *problem, "--check", env={"FLYC_TUNING": "found.txt"})
    assert ran["tuned_by"] == "found.txt:3"
    assert report["chosen"].items() <= ran["settings"].items()
    assert "no problem in ahead" in flyc("tune", "ahead", "M=17", status=1).stderr


def test_bench_times_two_sides_on_the_device(flyc):
    report = flyc.json("bench", *KERNEL, "--vs", "style=good", *DEVICE, *QUICK)
    assert report["outputs_agree"] is True
    assert report["won_by_a"] + report["won_by_b"] <= 5
    for side in (report["a"], report["b"]):
        assert sorted(side["rounds"])[2] == side["microseconds"] > 0
        assert side["tflops"] * side["microseconds"] == pytest.approx(2 * 61 * 4608 / 1e6)
        assert side["terabytes_per_second"] == pytest.approx(6 * side["tflops"])


def test_bench_tells_of_wrong_results(flyc):
    assert "wrong at n=" in flyc("bench", *KERNEL, "style=wrong", *DEVICE, status=1).stderr
    done = flyc("bench", *KERNEL, "--vs", "style=wrong_when_large", *DEVICE, *QUICK)
    assert "their outputs differ: y: 4608 of" in done.stdout
    assert "idle" in done.stderr


def test_bench_takes_artifacts_and_knows_their_parameters(flyc):
    for name, threads in (("a", 64), ("b", 256)):
        words = ("dtype=f32", "N=1024", f"threads={threads}", "--arch", "gfx950")
        flyc("compile", "softmax", *words, "-o", f"{name}.hsaco")
    report = flyc.json("bench", "a.hsaco", "b.hsaco", "M=4096", "N=1024", "--model")
    assert "threads=256" in report["b"]["title"]
    assert (report["method"], "verdict" in report) == ("estimated", False)
    refused = flyc("bench", "a.hsaco", "dtype=f16", "--model", status=2)
    assert "compiled with dtype=f32" in refused.stderr


@pytest.mark.parametrize(
    ("rounds", "verdict"),
    [
        # FlyDSL's MegaMoE on eight MI355X, at 512 and 1024 tokens.
        (".5585,.5511 .5649,.5531 .5635,.5507 .5602,.5612 .5592,.5542", "4 of 5 .* noise"),
        (".7451,.7408 .7449,.7401 .7460,.7382 .7432,.7375 .7457,.7391", "5 of 5 .* real"),
        ("2,1 2,1", "too few rounds"),
    ],
)
def test_bench_judges_recorded_rounds(flyc, rounds, verdict):
    (flyc.folder / "rounds.csv").write_text("\n".join(["before,after", *rounds.split()]))
    last = flyc("bench", "rounds.csv").stdout.splitlines()[-1]
    assert all(part in last for part in verdict.split(" .* "))


@pytest.mark.parametrize(
    "text",
    [
        "8x8,new\n4,2\n6,3\n",
        '\ufeff"8x8","new"\r\n"4","2"\r\n"6","3"\r\n',
        "sep=;\nA title\n\n8x8;new;\n4;2;\n;;\n6;3;\n",
        "8x8\tnew\n4e0\t 2.0\n6\t3",
    ],
)
def test_recorded_rounds_are_read_as_spreadsheets_save_them(flyc, text):
    (flyc.folder / "ROUNDS.CSV").write_bytes(text.encode())
    report = flyc.json("bench", "ROUNDS.CSV")
    sides = [(report[side]["title"], report[side]["rounds"]) for side in "ab"]
    assert sides == [("8x8", [4, 6]), ("new", [2, 3])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5;2,5", ":1: expected a positive time, such as 0.5585, but found '1,5'"),
        ("n/a,2\n4,2", ":1: expected a positive time, such as 0.5585, but found 'n/a'"),
        ("4,2\nmean,mean", ":2: expected a positive time"),
        ("a,b,c\n1,4,2", ":2: expected 2 columns, with A's time and B's, but found 3"),
        ("a,b", "holds no rounds"),
    ],
)
def test_a_bad_recorded_round_is_named(flyc, text, message):
    (flyc.folder / "rounds.csv").write_text(text)
    assert message in flyc("bench", "rounds.csv", status=1).stderr


def test_an_estimate_never_replaces_a_measurement(flyc):
    words = ("tune", *KERNEL, "style=good", *MODEL)
    flyc(*words)
    table = flyc.folder / "tuning.txt"
    measured = table.read_text().replace("estimated", "measured on a GPU")
    table.write_text(measured)
    assert "was measured on a GPU" in flyc(*words, status=1).stderr
    assert table.read_text() == measured

    table.write_text(measured.replace("style=good", "style=refused"))
    assert "tuning.txt:3: note: this row" in flyc("estimate", *KERNEL, status=1).stderr


def test_the_gate_refuses_a_mistyped_target(flyc):
    source = (ROOT / "examples/own_kernel/axpy.cpp").read_text()
    workload = '.workload({{"n", 64}}, {"gfx950", "gfx1205"}).example('
    (flyc.folder / "axpy.cpp").write_text(source.replace(".example(", workload))
    assert "'gfx1205'" in flyc("gate", "goldens", "axpy.cpp", "--update", status=2).stderr


def test_the_gate_fails_a_slower_kernel_and_a_golden_that_is_not_evaluated(flyc):
    gate = ("gate", "goldens", PLUGIN)
    assert "--update" in flyc(*gate, status=1).stderr
    flyc("tune", *KERNEL, "--workloads", "style=good", *MODEL)
    flyc(*gate, "--update")
    assert flyc(*gate).stdout.endswith("PASS: all 2 cases\n")

    slower = flyc.json(*gate, env={"FLYC_TUNING": "off"}, status=1)["cases"]
    assert [bool(case["failures"]) for case in slower] == [True, False]
    assert slower[0]["failures"][0].startswith("microseconds")

    golden = flyc.folder / "goldens/accumulate.txt"
    text = golden.read_text()
    golden.with_name("GONE.TXT").write_text(text.replace("accumulate", "gone"))
    output = flyc(*gate, status=1).stdout
    assert "not evaluated" in output
    assert "delete its file" in output
    golden.with_name("GONE.TXT").unlink()
    golden.write_text(text + text.splitlines()[-1])
    assert "accumulate.txt:4: accumulate n=2001 on gfx950 has" in flyc(*gate, status=1).stderr
    golden.unlink()
    assert "it has no golden" in flyc(*gate, status=1).stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("tune vector_add", 1, "nothing to tune"),
        ("tune softmax thread=64", 2, "did you mean 'threads'"),
        ("tune softmax threads=64,many", 2, "threads=many"),
        ("tune softmax M=64,128", 2, "only a parameter with candidates takes a list"),
        ("bench vector_add n=0 --vs n=5", 1, "launches nothing"),
        ("tune softmax --limit 0", 2, "--limit"),
        ("tune softmax -o /dev/null/table.txt", 1, "cannot write"),
        ("bench softmax n=5", 2, "did you mean 'N'"),
        ("bench softmax rmsnorm layernorm", 2, "two inputs at most"),
        ("bench gemm N=7", 1, "multiple of 16"),
    ],
)
def test_bad_input_is_named(flyc, words, status, message):
    assert message in flyc(*words.split(), *MODEL, status=status).stderr
