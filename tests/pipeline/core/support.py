"""A small project, and wheels for it that are right or wrong in chosen ways."""

import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

RELEASE_YAML = """\
version: 1
targets:
  linux-x86_64:
    bazel_platform: //toolchains:linux-x86_64
    wheel_platform: manylinux_2_17_x86_64
wheel:
  sources: [doubler/**/*.py]
  libraries:
    - label: //:library
      folder: doubler
  scripts: [//:program]
verify:
  known_answers: check.py
  threads: [1, 2]
  timeout: 1m
  commands:
    - [doubler-tool, "0"]
"""

PYPROJECT = """\
[project]
name = "Doubler"
dynamic = ["version"]
license-files = ["LICENSE"]

[[tool.dynamic-metadata]]
field = "version"
input = "version.h"
regex = '^#define VERSION "(?P<value>.+)"'
"""

PACKAGE = """\
import ctypes, pathlib
twice = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libdoubler.so"))).twice
"""

CHECK = """\
import json, sys
import doubler
def emit(**message):
    print(json.dumps(message), flush=True)
if sys.argv[1] == "list":
    emit(version=1, kernel_paths=["plain", "fast"])
for threads in sys.argv[3:]:
    emit(starting="answer")
    error = abs(doubler.twice(21, sys.argv[2] == "fast") - 42)
    emit(model="answer", kernel_path=sys.argv[2], threads=int(threads), error=error,
         passed=error == 0)
"""

PROJECT_FILES = {
    "release.yaml": RELEASE_YAML,
    "pyproject.toml": PYPROJECT,
    "version.h": '#define VERSION "1.2"\n',
    "LICENSE": "Do as you like.\n",
    "doubler/__init__.py": PACKAGE,
    "doubler-tool": '#!/bin/sh\necho "asked to exit $1" >&2\nexit "$1"\n',
    "check.py": CHECK,
}


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def rewrite(wheel, changes):
    """Replaces members of a wheel, or removes those given None, and leaves RECORD as it was."""
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in {**members, **changes}.items():
            if content is not None:
                archive.writestr(name, content)
