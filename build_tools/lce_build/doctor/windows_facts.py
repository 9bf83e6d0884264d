"""Gathers the facts that windows.py judges."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from lce_build.doctor.host_compilers import USUAL_NAMES, split_compiler
from lce_build.doctor.trial import TrialFailed, first_line, try_command
from lce_build.doctor.windows import CompilerFacts, parse_vswhere

_CPP_TOOLS = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_LAUNCHERS = {"ccache", "sccache"}


def gather_compiler_facts() -> CompilerFacts:
    compiler = _chosen_compiler()
    machine = ""
    if compiler and Path(compiler).stem.lower() not in {"cl", "clang-cl"}:
        with suppress(TrialFailed):
            machine = first_line(try_command(compiler, [compiler, "-dumpmachine"]))
    return CompilerFacts(
        compiler=compiler,
        studios=_ask_vswhere(),
        studios_with_cpp=_ask_vswhere("-requires", _CPP_TOOLS),
        has_include_variable=bool(os.environ.get("INCLUDE")),
        gcc_machine=machine,
    )


def _chosen_compiler() -> str | None:
    names = list(USUAL_NAMES["CXX"])
    if chosen := os.environ.get("CXX", "").strip():
        with suppress(ValueError):  # The compiler's own check reports that.
            names = [
                word for word in split_compiler(chosen) if Path(word).stem.lower() not in _LAUNCHERS
            ]
    return next(filter(None, map(shutil.which, names)), None)


def _ask_vswhere(*filters: str) -> tuple[str, ...]:
    programs = os.environ.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)")
    vswhere = shutil.which("vswhere") or Path(
        programs, "Microsoft Visual Studio", "Installer", "vswhere.exe"
    )
    options = ["-products", "*", "-prerelease", "-format", "json", "-utf8", *filters]
    try:
        return parse_vswhere(try_command("vswhere", [vswhere, *options]))
    except TrialFailed:
        return ()
