"""Compiles the artifacts that the other scripts here run. It needs the compiler, but no GPU.

python bench/nvidia/prepare.py FOLDER
"""

import sys
from pathlib import Path

from cases import ARCH, SMALL, TIMED

import flyc


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for case in SMALL + TIMED:
        flyc.kernel(case.kernel, **case.settings).compile(ARCH).save(case.artifact(folder))


if __name__ == "__main__":
    main()
