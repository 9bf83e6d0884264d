import ctypes
import platform
import sys
from pathlib import Path


def check() -> None:
    if sys.argv[1:]:  # As NumPy loads the system's runtime, and as PyTorch does.
        ctypes.CDLL("libstdc++.so.6", getattr(ctypes, sys.argv[1]))
    facts = ctypes.CDLL(str(Path(__file__).with_name("libuser.so"))).facts
    facts.restype = ctypes.c_char_p
    said = facts(2).decode()
    assert said == f"1,5\nthrown 0 1 3 4 1 12 1,41421 3 {platform.machine()}", said
