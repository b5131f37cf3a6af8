"""The `renderonce` command, which shares its code with the module."""

import signal
import sys

from . import _native


def main() -> None:
    # The command handles Ctrl-C itself. Python's handler would add a traceback to its last words.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["renderonce", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
