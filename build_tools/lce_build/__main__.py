import sys

from lce_build.cli import main

sys.exit(main())
