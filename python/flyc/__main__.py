"""The `flyc` command, which hands the process over to the program in the package."""

import os
import signal
import sys

from . import prefix


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(prefix / "bin" / "flyc", ["flyc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
