"""Runs this copy of lce-build with only a Python: `python pinned.py COMMAND...`.

Its dependencies are installed by hash into the cache. The release workflow starts every command
this way, so nothing in it is ever installed by a bare name.
"""

import os
import sys
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def main() -> int:
    sys.path[0] = str(PACKAGE.parent)
    from lce_build.system.environments import pinned_python
    from lce_build.system.errors import exit_code_of
    from lce_build.system.process import call, module_command

    def run() -> int:
        os.environ.setdefault("LCE_BUILD_STARTED", str(time.time()))  # For --time-limit.
        lock = "publish.txt" if sys.argv[1:2] == ["publish"] else "lce-build.txt"
        python = pinned_python(PACKAGE / "requirements" / lock)
        return call([*module_command("lce_build", python), *sys.argv[1:]])

    return exit_code_of(run)


if __name__ == "__main__":
    sys.exit(main())
