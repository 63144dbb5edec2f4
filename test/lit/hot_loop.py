"""Prints the loop of a listing that has the most matrix instructions, from label to back edge."""

import re
import sys


def loops(lines: list[str]) -> list[list[str]]:
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    branches = (
        (number, re.search(r"s_c?branch\w* (\S+)", line)) for number, line in enumerate(lines)
    )
    return [lines[labels[branch[1]] : end + 1] for end, branch in branches if branch]


def matrix_instructions(loop: list[str]) -> int:
    return sum("v_mfma" in line or "v_wmma" in line for line in loop)


if __name__ == "__main__":
    code = [line for line in sys.stdin.read().splitlines() if not line.startswith(";")]
    found = [loop for loop in loops(code) if matrix_instructions(loop)]
    if not found:
        sys.exit("the listing has no loop with a matrix instruction")
    print("\n".join(max(found, key=lambda loop: (matrix_instructions(loop), -len(loop)))))
