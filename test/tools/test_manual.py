"""The manual's code is that of tested examples, its commands work, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from llvm_tools import BIN

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
TARGETS = ["gfx942", "gfx950", "gfx1201", "gfx1250"]


def blocks(text, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def prose(page):
    return re.sub(r"^```.*?^```|`[^`\n]*\]\([^`\n]*`", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tutorials_code_is_the_examples():
    source = "".join((ROOT / "examples/tutorial.cpp").read_text().split())
    for block in blocks(TUTORIAL, "cpp"):
        assert "".join(block.split()) in source, block


def test_the_tutorials_commands_do_what_it_says(flyc):
    shutil.copy(ROOT / "examples/tutorial.cpp", flyc.folder)
    for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
        command, _, failure = line.partition("# fails: ")
        done = flyc(*shlex.split(command)[1:], status=1 if failure else 0)
        assert not failure or done.stderr.count(failure) == 1, line
        assert ("PASS" in done.stdout) == ("--check" in command), line

    # In this test, so that the source is compiled once.
    def estimate(kernel, target):
        options = ("--kernel", kernel, "M=4096", "N=4096", "K=4096", "--arch", target)
        return flyc.json("estimate", "tutorial.cpp", *options)["microseconds"]

    for target in ("gfx942", "gfx950"):
        assert estimate("pipelined_gemm", target) < estimate("plain_gemm", target), target


def test_each_whole_kernel_in_the_manual_is_an_example():
    def code(text):
        return "".join(re.sub("//.*", "", text).split())

    examples = code("".join(file.read_text() for file in (ROOT / "examples").rglob("*.cpp")))
    manual = "".join(page.read_text() for page in PAGES)
    kernels = re.findall(r"^void \w+\(Kernel &k[^;\n]*\{$.*?^\}$", manual, re.M | re.S)
    assert kernels
    assert [kernel for kernel in kernels if code(kernel) not in examples] == []


def test_the_manuals_commands_on_the_library_work(flyc):
    """Left out: what needs a GPU or the reader's own file, and MegaMoE, which takes seconds."""
    scripts = blocks("".join(page.read_text() for page in PAGES), "sh")
    lines = re.findall(r"^flyc ((?:run|compile|list|cache)\b[^#\n]*)", "".join(scripts), re.M)
    left_out = re.compile(r"\.(cpp|npy|so)\b|^run \S+\.hsaco|mega_moe")
    commands = [line for line in dict.fromkeys(lines) if not left_out.search(line)]
    assert commands
    for command in commands:
        assert ("PASS" in flyc(*shlex.split(command)).stdout) == ("--check" in command), command


def test_the_rope_example_is_right_on_every_target(flyc):
    variants = [(), ("D=64", "dtype=f16"), ("D=256", "heads=4", "T=70"), ("H=1", "Hkv=9")]
    for target, settings in zip(TARGETS, variants, strict=True):
        options = ("--emulate", target, "--check", "--strict")
        assert "PASS" in flyc("run", ROOT / "examples/rope_cache.cpp", *settings, *options).stdout


def test_the_dialects_reference_is_current():
    script = ROOT / "lib/Dialect/Fly/reference.py"
    made = subprocess.check_output([sys.executable, script, BIN.parent], text=True)
    assert made == (ROOT / "docs/dialect-reference.md").read_text(), f"run {script}"


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_the_readme_lists_the_page(page):
    assert f"(docs/{page.name})" in PAGES[0].read_text()


def test_each_guarantee_names_tests_that_exist():
    defined = set()
    for file in (ROOT / "test").rglob("*.cpp"):
        cases = re.findall(r"^\w*TEST\w*\(\s*(\w+),\s*(\w+)", file.read_text(), re.MULTILINE)
        defined.update(map(".".join, cases))
    for file in (ROOT / "test").rglob("test_*.py"):
        defined.update(re.findall(r"^def (test_\w+)", file.read_text(), re.MULTILINE))

    page = (ROOT / "docs/guarantees.md").read_text()
    cells = set(re.findall(r"^\| .* \|(.*)\|$", page, re.MULTILINE)) - {" Tests "}
    assert cells
    assert {name.strip(" `") for cell in cells for name in cell.split(",")} - defined == set()
