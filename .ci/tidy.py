"""Runs clang-tidy on the given files, except where it has already passed on the same input.

A pass is remembered under a hash of the tool, its settings, the compile command and the content of
every file that the compile reads. The checkout's path is left out, so clones share their results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
FORGET_AFTER_SECONDS = 30 * 24 * 3600
STARTED = time.time()


@dataclass
class Unit:
    """One run of clang-tidy."""

    file: Path
    directory: str
    arguments: list[str]
    # Empty if the preprocessor failed; clang-tidy then runs, and says why.
    reads: list[Path] = field(default_factory=list)

    def database(self, arguments: list[str]) -> dict[str, object]:
        return {"directory": self.directory, "file": str(self.file), "arguments": arguments}


def without_precompiled_header(arguments: list[str]) -> list[str]:
    """CMake also includes the header's source, so the compile means the same without its binary."""
    if "-include-pch" not in arguments:
        return arguments
    at = arguments.index("-include-pch")  # -Xclang -include-pch -Xclang FILE
    return arguments[: at - 1] + arguments[at + 3 :]


def standalone_unit(file: Path) -> Unit:
    """For a file that the build does not compile, such as a test's input."""
    language = ["clang-22"] if file.suffix == ".c" else ["clang++-22", "-xc++", "-std=c++20"]
    includes = [f"-I{ROOT / folder}" for folder in ("include", "lib", "test")]
    return Unit(file, str(ROOT), [*language, *includes, "-c", str(file)])


def precompiled_units(entry: dict[str, str], files: set[Path]) -> list[Unit]:
    """CMake makes system headers of all that it precompiles, and clang-tidy passes over those."""
    listing = Path(entry["file"].removesuffix(".cxx"))
    words = shlex.split(entry["command"])
    flags = words[: words.index("-emit-pch") - 1]
    named = (Path(name).resolve() for name in re.findall(r'include "(.*)"', listing.read_text()))
    return [
        Unit(header, entry["directory"], [*flags, "-xc++-header", "-c", str(header)])
        for header in named
        if header in files
    ]


def source_units(build: Path, sources: set[Path], headers: set[Path]) -> list[Unit]:
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file in sources:
            units.setdefault(file, Unit(file, entry["directory"], shlex.split(entry["command"])))
        elif file.name == "cmake_pch.hxx.cxx":
            units.update((unit.file, unit) for unit in precompiled_units(entry, headers))

    # Code for the build with no compiler lies in the other branch of an #if.
    full, reduced = "-DFLYC_COMPILER=1", "-DFLYC_COMPILER=0"
    other_branches = [
        Unit(unit.file, unit.directory, [reduced if a == full else a for a in unit.arguments])
        for unit in units.values()
        if full in unit.arguments and "FLYC_COMPILER" in unit.file.read_text()
    ]
    unbuilt = [standalone_unit(file) for file in sorted(sources - units.keys())]
    return [*units.values(), *other_branches, *unbuilt]


def run_with_database(command: list[str], entry: dict[str, object]) -> tuple[bool, str]:
    """Runs `command` with "{}" standing for a compilation database of the one entry."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "compile_commands.json")
        database.write_text(json.dumps([entry]))
        words = [str(database) if word == "{}" else word for word in command]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    succeeded = done.returncode == 0
    return succeeded, done.stdout if succeeded else done.stdout + done.stderr


def find_reads(unit: Unit) -> None:
    succeeded, output = run_with_database(
        ["clang-scan-deps-22", "-format", "experimental-full", "-compilation-database", "{}"],
        unit.database(without_precompiled_header(unit.arguments)),
    )
    if succeeded:
        (command,) = json.loads(output)["translation-units"][0]["commands"]
        unit.reads = [resolved(unit.directory, name) for name in command["file-deps"]]


@functools.cache
def resolved(directory: str, name: str) -> Path:
    return Path(directory, name).resolve()


def portable_hash(data: bytes) -> str:
    return hashlib.sha256(data.replace(bytes(ROOT), b"<root>")).hexdigest()


@functools.cache
def content_hash(path: Path) -> str:
    return portable_hash(path.read_bytes())


@functools.cache
def settings_for(folder: Path) -> str:
    """The tool's version and the checks in force in `folder`."""
    asked = ([TIDY, "--version"], [TIDY, "--dump-config", str(folder / "any.cpp"), "--"])
    lines = "".join(subprocess.check_output(command, text=True) for command in asked).splitlines()
    return "\n".join(line for line in lines if not line.strip().startswith(("Host CPU", "User:")))


def key_for(unit: Unit) -> str:
    parts = [content_hash(Path(__file__)), settings_for(unit.file.parent), *unit.arguments]
    parts += [f"{path} {content_hash(path)}" for path in unit.reads]
    return portable_hash("\0".join(parts).encode())


def check(unit: Unit, mark: Path) -> bool:
    start = time.monotonic()
    passed, output = run_with_database(
        [TIDY, "--quiet", "-p", "{}", str(unit.file)], unit.database(unit.arguments)
    )
    verdict = "passed" if passed else "FAILED"
    name = unit.file.relative_to(ROOT)
    print(f"{output}clang-tidy {verdict} in {time.monotonic() - start:3.0f} s: {name}", flush=True)
    # A file saved since this run began may not be the one that was hashed.
    if passed and unit.reads and all(path.stat().st_mtime < STARTED for path in unit.reads):
        mark.touch()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a built CMake tree")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers")
    options = parser.parse_args()
    files = {file.resolve() for file in options.files}
    headers = {file for file in files if file.suffix == ".h"}
    options.cache.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = source_units(options.build, files - headers, headers)
        list(pool.map(find_reads, units))
        # A header is checked as part of the sources that include it, or else by itself.
        included = {path for unit in units for path in unit.reads}
        lone_headers = [standalone_unit(file) for file in sorted(headers - included)]
        list(pool.map(find_reads, lone_headers))
        units += lone_headers

        pending = []
        for unit in units:
            mark = options.cache / f"{key_for(unit)}.passed"
            if mark.exists():
                mark.touch()
            else:
                pending.append((unit, mark))
        failures = list(pool.map(lambda job: check(*job), pending)).count(False)

    for mark in options.cache.glob("*.passed"):
        if time.time() - mark.stat().st_mtime > FORGET_AFTER_SECONDS:
            mark.unlink()
    known = len(units) - len(pending)
    print(f"clang-tidy: {len(pending)} checked, {failures} with findings, {known} unchanged")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
