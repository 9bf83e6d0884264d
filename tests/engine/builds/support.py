"""Copies of the project to build in, and ways to run and inspect what they make."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

from lce_build.build.drivers.bazel_pinned import prepare_bazel
from lce_build.config.tool_lock import lock_with_defaults
from lce_build.system.cache import cache_folder
from lce_build.system.files import fingerprint

ROOT = Path(__file__).resolve().parents[3]
MODEL = ROOT / "tests" / "models" / "residual.tflite"

# An engine that compiles in a second, for tests of the build files rather than of the engine.
MINIATURE_ENGINE = {
    "larq_compute_engine/native/sources.bzl": (
        'ENGINE_SOURCES = [\n    "api.cc",\n    # "retired.cc",\n]\n'
        'KERNEL_SOURCES = []\nBENCHMARK_SOURCES = ["main.cc"]\n'
    ),
    "larq_compute_engine/native/api.cc": (
        '#include <hwy/detect_compiler_arch.h>\n#include "lce.h"\n'
        'const char* lce_version() { return "right"; }\n'
    ),
    "larq_compute_engine/native/main.cc": (
        '#include "lce.h"\nint main() { return lce_version() == nullptr; }\n'
    ),
    "larq_compute_engine/py.typed": "",
    "larq_compute_engine/__init__.py": """
import ctypes, pathlib
library = ctypes.CDLL(str(next(pathlib.Path(__file__).parent.glob("lib/*lce.*"))))
library.lce_version.restype = ctypes.c_char_p
""",
    "examples/c/run_model.c": "int main(void) { return 0; }\n",
    "tests/known_answers.py": """
import json, sys
from larq_compute_engine import library
if sys.argv[1] == "list":
    print(json.dumps({"version": 1, "kernel_paths": ["portable"]}))
right = library.lce_version() == b"right"
for threads in sys.argv[3:]:
    print(json.dumps({"model": "word", "kernel_path": "portable", "threads": int(threads),
                      "error": 0 if right else 1, "passed": right}))
""",
}


def copy_project(destination):
    ignored = shutil.ignore_patterns(".git", ".nox", ".venv", ".*_cache", "__pycache__")

    def ignore(folder, names):
        return {*ignored(folder, names), *(["build", "dist"] if Path(folder) == ROOT else [])}

    return shutil.copytree(ROOT, destination, ignore=ignore)


def miniature_project(destination):
    """The real build files around MINIATURE_ENGINE."""
    copy_project(destination)
    for name, text in MINIATURE_ENGINE.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).write_text(text)
    return destination


def run(*command, cwd=None, expect=0, **variables):
    """Runs a command as a user would, without the checkout on Python's path."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LCE_LIBRARY")}
    result = subprocess.run(
        command,
        cwd=cwd,
        env={**inherited, **variables},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert result.returncode == expect, result.stdout + result.stderr
    return result


def nox(project, *arguments, **options):
    return run(sys.executable, "bootstrap.py", "-s", *arguments, cwd=project, **options)


def offline(project, session, *arguments, **options):
    """Runs a session of `awkward_project`, in which any download would fail."""
    nowhere = (project / "nowhere").as_uri()
    variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": nowhere, "CONDA_CHANNEL_ALIAS": nowhere}
    cache = str(project.parent / "caché")
    return nox(project, session, "--", *arguments, LCE_BUILD_CACHE=cache, **variables, **options)


def bazel_of(project):
    """The Bazel that a release of `project` ran, in the workspace of its snapshot."""
    workspace = cache_folder("releases") / fingerprint(project) / "sources"
    workspace.mkdir(parents=True, exist_ok=True)
    (workspace / "MODULE.bazel").touch()
    return prepare_bazel(workspace, lock_with_defaults(project))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def configure(build_tools, source, build, *options, **settings):
    generator = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={build_tools.ninja}"]
    return run(build_tools.cmake, "-S", source, "-B", build, *generator, *options, **settings)


def pip(*arguments, **options):
    return run(sys.executable, "-m", "pip", *arguments, **options)


def exported_symbols(library):
    symbols = ELFFile(library).get_section_by_name(".dynsym").iter_symbols()
    return {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
