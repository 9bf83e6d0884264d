import json
from pathlib import Path

from setuptools import Extension, setup

SOURCES = ["probe.c", "other.c", "throws.cc"]
setup(
    name="flags",
    py_modules=[],
    libraries=[("parts", {"sources": ["member.c", "plugin.c"]})],
    ext_modules=[
        Extension(name, SOURCES, define_macros=[("NAME", name)], **flags)
        for name, flags in json.loads(Path("flags.json").read_text()).items()
    ],
    options={"build_ext": {"force": True}},
)
