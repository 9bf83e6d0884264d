"""Sets up CC_FOR_BUILD on its first use, since few builds need that second, large toolchain."""

import pickle
import sys
from pathlib import Path

from lce_build.system.errors import exit_code_of

if __name__ == "__main__":
    toolchain = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.exit(exit_code_of(toolchain.set_up_build_compilers))
