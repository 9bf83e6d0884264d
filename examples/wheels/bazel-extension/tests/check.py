"""Tests the installed wheel."""

import sys
from unittest import TestCase

import spread

assert spread.built_for == sys.version_info[:2]
assert spread.variance([1, 2, 3, 4]) == 1.25
with TestCase().assertRaisesRegex(ValueError, "no values"):
    spread.variance([])
