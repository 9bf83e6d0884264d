"""Prints the path of one tool, installing it if need be. CMake calls this under `pip install`.

Unlike `lce-build provision`, it needs no package but py-rattler.
"""

import sys
from pathlib import Path

from lce_build.system.errors import exit_code_of
from lce_build.toolchains.provision import print_paths

sys.exit(exit_code_of(lambda: print_paths(Path(sys.argv[1]), sys.argv[2:])))
