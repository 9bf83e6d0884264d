import ctypes
import re
from pathlib import Path

from probes import _module

library, ucrt = ctypes.CDLL(_module.__file__), ctypes.CDLL("ucrtbase")
names = re.findall(r"(?m)^PROBE\((\w+)\)", Path(__file__).with_name("probes.c").read_text())
lacking = [name for name in [*names, "the_whole_archive"] if library[f"has_{name}"]() != 1]
assert names and not lacking, lacking

exported = [hasattr(library, f"by_{way}") for way in ("file", "option", "setuptools", "nothing")]
assert exported == [True, True, True, False], exported

library.apply.restype = ctypes.c_double
for number, name in enumerate(["exp", "log", "sin", "cos", "tan", "log2", "lgamma"]):
    (own := ucrt[name]).restype = ctypes.c_double
    inputs = [ctypes.c_double(step / 97) for step in range(1, 2001)]
    assert all(library.apply(number, x) == own(x) for x in inputs), name

text = ctypes.create_string_buffer(32)
ctypes.WinDLL("user32").LoadStringA(ctypes.c_void_p(library._handle), 42, text, len(text))
assert text.value == b"from a resource", text.value
