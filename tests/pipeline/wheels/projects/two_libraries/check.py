import ctypes
import math
import os

from pair import _module

assert _module.probe() == ("by type", "by type", "12 2.5", 1, 1, 1), _module.probe()
assert all(_module.exp(step / 97) == math.exp(step / 97) for step in range(2000))
if os.name == "nt":
    core, text = ctypes.CDLL("core.dll"), ctypes.create_string_buffer(8)
    ctypes.WinDLL("user32").LoadStringA(ctypes.c_void_p(core._handle), 1, text, len(text))
    assert text.value == b"core", text.value
