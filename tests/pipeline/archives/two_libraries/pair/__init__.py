import ctypes
from pathlib import Path

report = ctypes.CDLL(str(Path(__file__).with_name("libfront.so"))).report
report.restype = ctypes.c_char_p
