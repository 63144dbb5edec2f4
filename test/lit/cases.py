"""Repeats a file's opening before each of its cases, for fly-opt's -split-input-file.

The opening ends at the first separator, and may leave braces open; each case closes them. It is
folded into the blank lines around each separator, so that messages keep the file's line numbers.
"""

import sys
from pathlib import Path

SEPARATOR = "// -----"


def expand(text: str) -> str:
    opening, *cases = text.split(f"\n\n{SEPARATOR}\n\n")
    if not cases:
        sys.exit(f"no cases: each needs '{SEPARATOR}' between blank lines before it")
    folded = " ".join(line.split("//")[0].strip() for line in opening.splitlines())
    closing = "}" * (folded.count("{") - folded.count("}"))
    blank = "\n" * (opening.count("\n") + 2)
    return blank + "".join(f"{SEPARATOR}\n{folded}\n{case}\n{closing}\n" for case in cases)


if __name__ == "__main__":
    print(expand(Path(sys.argv[1]).read_text()))
