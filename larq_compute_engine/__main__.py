import sys

from larq_compute_engine._cli import main

sys.exit(main())
