"""A wheel's compiler: `python -I -S driver.py SETTINGS cc|c++|fortran ARGUMENTS...`."""

import importlib
import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.abspath(f"{__file__}/../../../.."))
    from lce_build.wheels.compilers.common import Invocation

    invocation = Invocation(sys.argv[1], sys.argv[2], sys.argv[3:])
    driver = importlib.import_module(f"lce_build.wheels.compilers.{invocation.settings['driver']}")
    sys.exit(driver.run(invocation))
