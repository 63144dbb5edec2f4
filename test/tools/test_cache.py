"""The disk cache, as processes share it, and flyc cache."""

import json
import os
import random
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np

ADD = ("compile", "vector_add", "--arch", "gfx950")


def origin(flyc, *words, **options):
    return flyc.json(*words, **options)["targets"][0]["origin"]


def scale(samples, factor):
    return (samples, "--kernel", "scale", f"factor={factor}")


def truncate(entry, _):
    os.truncate(entry, entry.stat().st_size // 2)


def flip_a_bit(entry, _):
    data = bytearray(entry.read_bytes())
    data[random.Random(entry.name).randrange(len(data))] ^= 1
    entry.write_bytes(data)


def swap_contents(entry, other_contents):
    entry.write_bytes(other_contents)


def make_a_pipe(entry, _):
    entry.unlink()
    os.mkfifo(entry)


def die_while_writing(flyc, words):
    """The kernel kills a process in the write that passes its limit on file size."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))

    flyc(*words, "--no-cache", "-o", "whole.hsaco")
    size_limit = (flyc.folder / "whole.hsaco").stat().st_size + 20
    return flyc.start(*words, preexec_fn=limit)


def test_sixteen_processes_with_killed_writers_and_damaged_entries(flyc, samples):
    x = np.random.default_rng(1).standard_normal(500, dtype=np.float32)
    np.save(flyc.folder / "x.npy", x)
    factors = [2 + index % 4 for index in range(16)]

    for damage in (None, truncate, flip_a_bit, swap_contents, make_a_pipe):
        entries = sorted(flyc.cache.glob("*.flyc"))
        contents = [entry.read_bytes() for entry in entries]
        for index, entry in enumerate(entries):
            damage(entry, contents[index - 1])
        assert all(entry["damaged"] for entry in flyc.json("cache", "list")["entries"])

        # One writer dies in the middle of an entry that the others need.
        victim = die_while_writing(
            flyc, ("compile", *scale(samples, 2), "n=500", "--arch", "gfx950")
        )
        victim.communicate(timeout=300)
        assert victim.returncode == -signal.SIGXFSZ
        assert list(flyc.cache.glob("*.partial"))

        common = ("--in", "x=x.npy", "--emulate", "gfx950", "--json")
        runs = [
            flyc.start("run", *scale(samples, factor), *common, "--out", f"y=y{index}.npy")
            for index, factor in enumerate(factors)
        ]
        runs[0].kill()
        outputs = [run.communicate(timeout=300) for run in runs]
        for index, factor in list(enumerate(factors))[1:]:
            assert runs[index].returncode == 0, outputs[index]
            assert json.loads(outputs[index][0])["settings"]["factor"] == factor
            result = flyc.folder / f"y{index}.npy"
            np.testing.assert_array_equal(np.load(result), x * factor)
            result.unlink()
        assert [entry["damaged"] for entry in flyc.json("cache", "list")["entries"]] == [False] * 4

    for partial in flyc.cache.glob("*.partial"):
        os.utime(partial, (0, 0))
    assert flyc.json("cache", "trim")["entries"] == 4
    assert not list(flyc.cache.glob("*.partial"))


def test_compiling_ahead_gives_the_keys_that_a_run_looks_up(flyc):
    strict = {"FLYC_CACHE": "only"}
    run = ("run", "vector_add", "--emulate", "gfx950", "--check")
    miss = flyc(*run, env=strict, status=1).stderr
    assert "vector_add for gfx950 is not in the cache" in miss
    assert flyc.json(*ADD)["targets"][0]["key"] in miss
    for n in (1, 4097):
        assert "PASS" in flyc(*run, f"n={n}", env=strict).stdout


def test_the_cache_can_be_turned_off(flyc):
    assert origin(flyc, *ADD, env={"FLYC_CACHE": "off"}) == "compiled"
    assert not flyc.cache.exists()
    assert [origin(flyc, *ADD), origin(flyc, *ADD)] == ["compiled", "disk"]
    assert origin(flyc, *ADD, "--no-cache") == "compiled"
    assert "did you mean 'only'" in flyc(*ADD, env={"FLYC_CACHE": "onyl"}, status=2).stderr


def test_another_build_of_the_compiler_has_other_keys(flyc):
    """A copy of the library keeps its keys until one byte of its build id changes."""
    first = flyc.json(*ADD)["targets"][0]["key"]
    needed = subprocess.check_output(["ldd", flyc.build / "bin/flyc"], text=True)
    libraries = re.findall(r"=> (.*/lib(?:flyc|flyc_runtime|LLVM)\.so\S*) ", needed)
    assert len(libraries) == 3
    for library in map(Path, libraries):
        image = bytearray(library.read_bytes())
        copy = flyc.folder / library.name
        copy.write_bytes(image)
        assert flyc.json(*ADD, env={"LD_PRELOAD": str(copy)})["targets"][0]["key"] == first
        image[image.index(b"\x03\0\0\0GNU\0") + 8] ^= 1
        copy.write_bytes(image)
        assert flyc.json(*ADD, env={"LD_PRELOAD": str(copy)})["targets"][0]["key"] != first
        copy.unlink()


def test_a_folder_that_cannot_be_used_fails_no_compile(flyc):
    (flyc.folder / "file").touch()
    # Nobody, root included, can make a file in /proc.
    for folder in ("file", "file/below", "/proc/self"):
        assert origin(flyc, *ADD, env={"FLYC_CACHE_DIR": folder}) == "compiled"
    assert origin(flyc, *ADD, env={"FLYC_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": ""})

    key = flyc.json(*ADD, "--no-cache")["targets"][0]["key"]
    (flyc.cache / f"{key}.flyc").mkdir(parents=True)
    assert origin(flyc, *ADD) == "compiled"
    assert not list(flyc.cache.glob("*.partial"))


def test_a_folder_that_fills_up_fails_no_compile(flyc):
    flyc(*ADD, "--no-cache", "-o", "whole.hsaco")
    room = (flyc.folder / "whole.hsaco").stat().st_size + 20

    def fill_up():
        """The entry's write stops short, and the next one fails."""
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert origin(flyc, *ADD, preexec_fn=fill_up) == "compiled"
    assert list(flyc.cache.iterdir()) == []


def test_the_limit_evicts_the_least_recently_used(flyc, samples):
    def build(factor, **options):
        return origin(flyc, "compile", *scale(samples, factor), "--arch", "gfx950", **options)

    assert [build(3), build(5), build(7), build(3)] == ["compiled"] * 3 + ["disk"]
    limit = flyc.json("cache")["bytes"] * 7 // 6
    build(9, env={"FLYC_CACHE_SIZE": str(limit)})
    assert flyc.json("cache")["bytes"] <= limit
    assert [build(3), build(7), build(9), build(5)] == ["disk"] * 3 + ["compiled"]


def test_clear_removes_only_the_caches_own_files(flyc):
    flyc(*ADD)
    assert "vector_add for gfx950" in flyc("cache", "list").stdout
    for name in ("notes.txt", "notes.flyc", "a" * 64 + ".hsaco"):
        (flyc.cache / name).write_text("mine")
    assert flyc("cache", "clear").stdout.startswith("removed 1 entry, ")
    assert len(list(flyc.cache.iterdir())) == 3


def test_sizes_and_actions_are_checked(flyc):
    for text, size in (("500M", 500 << 20), ("1.5 GiB", 3 << 29), ("2kb", 2048), ("0", 0)):
        assert flyc.json("cache", env={"FLYC_CACHE_SIZE": text})["limit_bytes"] == size
    for text in ("lots", "-1G", "1,5G", "nan"):
        assert "FLYC_CACHE_SIZE" in flyc("cache", env={"FLYC_CACHE_SIZE": text}, status=1).stderr
    assert "did you mean 'clear'" in flyc("cache", "claer", status=2).stderr
    assert "not a size" in flyc("cache", "trim", "half", status=2).stderr
