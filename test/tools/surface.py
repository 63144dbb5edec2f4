"""Reads the public surface from the sources and the built command.

    python test/tools/surface.py build     # adds what is new to released/public.txt

A group is an owner, such as a header's class or a command, and it holds names.
"""

import ast
import json
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LISTED = Path(__file__).parent / "released/public.txt"

# These serve flyc's own layers, as docs/compatibility.md says.
INTERNAL = {"State", "state", "Iterator", "fromDiagnostics"}
INTERNAL |= {"Form", "form", "irName", "bufferRules"}
# Python classes that calls return, and that nobody needs to name.
RETURNED = {"Formula", "Parameter", "Finding", "CheckReport", "CodeObjectStats", "KernelStats"}
RETURNED |= {"InstructionMix", "LoopStats", "RegisterCounts"}
REPORTS = {
    "list": "list softmax",
    "compile": "compile vector_add --arch gfx950 -o add.hsaco",
    "check": "check waterfall.ll --arch gfx950",
    "stats": "stats add.hsaco",
    "run": "run add.hsaco n=8 --emulate gfx950 --check",
    "estimate": "estimate add.hsaco n=8",
    "cache": "cache",
    "diff": "diff add.hsaco add.hsaco",
    "layout": "layout (2,2):(1,2)",
    "bench": "bench add.hsaco n=8 --model",
    "tune": "tune softmax M=4 N=256 threads=64 vectors=1 --arch gfx950 --model -o tuned.txt",
    "gate": "gate goldens.txt vector_add --update",
    "doctor": "doctor",
}
KEYED_BY_DATA = {"opcodes", "settings", "parameters", "utilization", "outputs"}
KEYED_BY_DATA |= {"problem", "chosen", "workload", "checked_at"}


def statements(code):
    """Each declaration's text up to its braces, and what is inside them."""
    head, body, depth, parentheses = "", "", 0, 0
    for character in code:
        parentheses += (character == "(") - (character == ")")
        depth += character == "{" and not parentheses
        if depth:
            body += character
        else:
            head += character
        depth -= character == "}" and not parentheses
        if character in ";}" and not depth and not parentheses:
            yield head.strip().removesuffix(";"), body[1:-1]
            head, body = "", ""


def declared_names(head):
    if operator := re.search(r"operator(\(\)|[^(]+)", head):
        return ["operator" + operator[1].replace(" ", "_")]
    if alias := re.match(r"using (\w+) =", head):
        return [alias[1]]
    while (plain := re.sub(r"<[^<>]*>", "", head)) != head:
        head = plain
    if re.match(r"using |friend |(class|struct) \w+$|.*~", head):
        return []
    if function := re.match(r"[^=]*?(\w+)\(", head):
        return [function[1]]
    return re.findall(r"(\w+) *(?:=[^,]*)?(?:,|$)", head)


def cpp_names(code, owner, is_public=True):
    for labelled, body in statements(code):
        *labels, head = re.split(r"\b(public|private):", " ".join(labelled.split()))
        is_public = labels[-1] == "public" if labels else is_public
        head = re.sub(r"^template <[^>]*>|\[\[.*?\]\]", "", head.strip()).strip()
        scope = re.match(
            r"(namespace|enum|class|struct|union) ?(?:class )?([\w:]*)(?: :.*)?$", head
        )
        if not is_public or head == "namespace detail" or (scope and scope[2] in INTERNAL):
            continue
        if not (scope and body):
            skipped = INTERNAL | {owner.split()[-1]}
            names = [] if head.endswith("= delete") else declared_names(head)
            yield from ((owner, name) for name in names if name not in skipped)
        elif scope[1] == "namespace" or not scope[2]:
            yield from cpp_names(body, owner)
        else:
            yield owner, scope[2]
            inner = f"{owner} {scope[2]}"
            if scope[1] == "enum":
                yield from ((inner, name) for name in re.findall(r"(?:^|,)\s*(\w+)", body))
            else:
                yield from cpp_names(body, inner, scope[1] != "class")


def headers():
    for header in (ROOT / "include").rglob("*.h"):
        code = re.sub(r"#ifdef __cplusplus.*?#endif", "", header.read_text(), flags=re.S)
        code = re.sub(r'"[^"\n]*"|//.*|#.*', "", code)
        yield from cpp_names(code, str(header.relative_to(ROOT / "include")))


def python_names(node, owner):
    """A class's members, or a function's parameters."""
    if isinstance(node, ast.FunctionDef):
        yield from ((f"{owner}()", each.arg) for each in node.args.args + node.args.kwonlyargs)
        return
    for member in node.body:
        if isinstance(member, ast.FunctionDef | ast.AnnAssign):
            name = member.name if isinstance(member, ast.FunctionDef) else member.target.id
            if not name.startswith("_"):
                yield owner, name


def python():
    package = ROOT / "python/flyc"
    modules = {file.stem: ast.parse(file.read_text()).body for file in package.glob("*.py*")}
    top = {
        getattr(alias, "name", "") for n in modules["__init__"] for alias in getattr(n, "names", ())
    }
    for node in modules["_runtime"] + modules["_compiler"]:
        if getattr(node, "name", "") in RETURNED:
            yield from python_names(node, f"returned {node.name}")
    for module in (name for name in modules if name == "__init__" or name[0] != "_"):
        owner = f"python flyc.{module}".removesuffix(".__init__")
        definitions, exported = {}, []
        for node in modules[module]:
            if isinstance(node, ast.ImportFrom) and node.level:
                definitions |= {getattr(n, "name", ""): n for n in modules.get(node.module, ())}
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                exported = ast.literal_eval(node.value)
            definitions[getattr(node, "name", "")] = node
        for name in exported:
            if module != "__init__" and name in top:
                continue
            yield owner, name
            if name in definitions:
                yield from python_names(definitions[name], f"{owner}.{name}")


def json_keys(value, owner):
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield owner, key
            if key in KEYED_BY_DATA and isinstance(inner, dict):
                yield from json_keys(list(inner.values()), f"{owner}.{key}.*")
            # Each figure of a diff is such a pair; the kernel's own row holds the two names.
            elif not isinstance(inner, dict) or inner.keys() != {"before", "after"}:
                yield from json_keys(inner, f"{owner}.{key}")


def command(flyc):
    for name in re.findall(r"^  (\w+) ", flyc("--help").split("Commands:")[1], re.M):
        flags = re.findall(r"^  (-[\w,-]+)", flyc(name, "--help"), re.M)
        yield from ((f"flyc {name}", flag) for flag in ",".join(flags).split(","))
    files = {"waterfall.ll": ROOT / "test/faults/waterfall.bad.ll"}
    for name, line in REPORTS.items():
        words = [files.get(word, word) for word in line.split()]
        keys = json_keys(json.loads(flyc(*words, "--json")), f"json {name}")
        # What the doctor says of each part depends on the machine.
        yield from (key for key in keys if not key[0].startswith("json doctor."))
    for kernel in json.loads(flyc("list", "--json"))["kernels"]:
        settings = kernel["parameters"] + kernel["sizes"] + kernel["scalars"]
        yield from ((f"kernel {kernel['name']}", setting["name"]) for setting in settings)


def others():
    def found(owner, pattern, *globs):
        text = "".join(file.read_text() for glob in globs for file in ROOT.glob(glob))
        return [(owner, name) for name in re.findall(pattern, text, re.M)]

    sources = [f"{top}/**/*.cpp" for top in ("lib", "runtime", "kernels", "tools")]
    yield from found("environment", r'"(FLYC_[A-Z_]+|MEGA_DISPATCH)"', *sources)
    yield from found("dialect", r"^### `(.?fly\.\w+)`", "docs/dialect-reference.md")
    yield from found("findings", r'"([a-z-]+)"(?=[^;{(]*};\n)', "lib/ISA/Check/Check.cpp")
    yield from found("cmake", r"^ *flyc_install\(\w+ (\w+)\)", "cmake/Install.cmake")
    yield from found("cmake", r"^function\((\w+)", "cmake/flycAddKernel.cmake")
    calls = r"^FLYC_HIP_\w+ (?!flycEmu(?:Estimate|Record|Replay|Inspect|Discard))(\w+)"
    yield from found("emulator", calls, "lib/Emulator/Hip/*.cpp")


def current(flyc):
    """`flyc(*words)` runs the command in a scratch folder, and gives its standard output."""
    return {*headers(), *python(), *command(flyc), *others()}


def listed():
    lines = re.findall(r"^([^#\n].*): (.*)", LISTED.read_text().replace("\n  ", " "), re.M)
    return {(owner, name) for owner, names in lines for name in names.split()}


def write(pairs):
    groups = defaultdict(list)
    for owner, name in sorted(pairs):
        groups[owner].append(name)
    lines = ["# What has been released. Nothing leaves but as docs/compatibility.md allows."]
    for owner, names in groups.items():
        text = f"{owner}: {' '.join(names)}"
        lines += textwrap.wrap(text, 100, subsequent_indent="  ", break_on_hyphens=False)
    LISTED.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    program = Path(sys.argv[1], "bin/flyc").resolve()
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            return subprocess.check_output([program, *words], cwd=folder, text=True)

        write(listed() | current(run))
