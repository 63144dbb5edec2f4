"""Runs the built `flyc` in a temporary folder, with a cache of its own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FLYC_BUILD_DIR", ROOT / "build"))


class Flyc:
    """`flyc("list")` runs the command, checks its exit status and returns the finished process."""

    def __init__(self, folder, build=BUILD):
        self.folder = folder
        self.build = build
        self.cache = folder / "cache"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("FLYC_")}
        self.env["FLYC_CACHE_DIR"] = str(self.cache)
        self.env["FLYC_TUNING"] = str(folder / "tuning.txt")

    def start(self, *words, env=None, text=True, **options):
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(
            [self.build / "bin/flyc", *map(str, words)],
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=text,
            **options,
        )

    def __call__(self, *words, status=0, **options):
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, f"{out}{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)


@pytest.fixture
def flyc(tmp_path):
    return Flyc(tmp_path)


@pytest.fixture
def samples():
    """The plugin built from test/SampleKernels.cpp."""
    return BUILD / "test/lib/sample_kernels.so"
