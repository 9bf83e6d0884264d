"""Asks a plain compile's compiler what it would read and run, and compiles only if that is new.

This runs in the job's place, under the governor: `python -I -S compiler_report.py REQUEST_FILE`.
The preprocessed text shows every header and macro, and -### every program and hidden option.
"""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))

from lce_build.checkpoint.evidence import digest_of
from lce_build.checkpoint.paths import PortablePaths

_FILE_LINE = re.compile(
    rb'(?m)^[ \t]*#(?:line \d+| \d+|pragma GCC pch_preprocess) "((?:[^"\\\n]|\\.)*)"'
)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
# The assembler, and a compiler of C++ modules, open these themselves.
_UNREPORTED = re.compile(
    rb'incbin|\.include\s*\\"|\n[ \t]*(?:export\s+)?(?:import|module)[ \t]+[\w<":][^\n(=]*;'
)
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|(\S+)')


@dataclass(frozen=True)
class Request:
    command: Sequence[str]
    """The job, which runs unless the saved result holds."""
    withheld: Sequence[str]
    preprocess: Sequence[str]
    plan: Sequence[str]
    """The command with -###, if the compiler has that."""
    programs: Sequence[str]
    """The files of the compiler and its launchers."""
    outputs: Sequence[str]
    paths: PortablePaths
    digest: str = ""
    """The saved result holds if the report has this digest."""
    known_files: Sequence[str] = ()
    """It also holds if the report names no files but these."""
    forbidden: bytes = b""
    """It never holds if this pattern is in the preprocessed text."""


@dataclass(frozen=True)
class Report:
    digest: str = ""
    files: list[str] = field(default_factory=list)
    """The sources, headers and programs that it names."""
    headers: list[str] = field(default_factory=list)
    printed: bytes = b""
    """What the preprocessor printed, such as the lines of /showIncludes."""
    problem: str = ""
    """Why it does not cover the job."""
    is_forbidden: bool = False
    holds: bool = False
    """Whether the saved result holds, so that the job has not run."""


def inquiry_command(file: Path, request: Request) -> list[str]:
    """Returns the command that answers `request`, and leaves the report in its place in `file`."""
    file.write_bytes(pickle.dumps(request))
    python = getattr(sys, "_base_executable", sys.executable)  # Not a venv's go-between.
    return [python, "-I", "-S", "-X", "utf8", __file__, str(file)]


def read_report(file: Path) -> Report:
    report = pickle.loads(file.read_bytes())
    assert isinstance(report, Report)
    return report


def _report_on(request: Request) -> Report:
    done = subprocess.run(request.preprocess, capture_output=True, check=False)
    parts = _FILE_LINE.split(done.stdout)
    if done.returncode or len(parts) == 1:
        return Report(problem="its compiler cannot preprocess it")
    text = b"".join(parts[::2])
    if found := _UNREPORTED.search(re.sub(rb'"\s*"', b"", text)):
        return Report(problem=f"its compiler does not report what {found[0].split()[0]!a} reads")
    decoded = {name: os.fsdecode(_ESCAPE.sub(_unescaped, name)) for name in parts[1::2]}
    headers = [name for name in decoded.values() if Path(name).is_file()]
    plan = subprocess.run(request.plan, capture_output=True, check=False) if request.plan else None
    steps = os.fsdecode(plan.stderr) if plan else ""
    programs = [shutil.which(step[0]) or step[0] for step in _commands_in(steps)]
    if (plan and plan.returncode) or not all(map(_is_machine_code, programs)):
        return Report(problem="its compiler runs a script, or does not say what it runs")
    programs += request.programs
    named_files = [word.rpartition("=")[2] for step in _commands_in(steps) for word in step[1:]]
    named_files += re.findall(r"(?m)^(?:Reading specs from|Configuration file:) (.*?)\r?$", steps)
    outputs = {Path(name).resolve() for name in request.outputs}
    others = [
        name for name in named_files if _is_file(name) and Path(name).resolve() not in outputs
    ]
    # As words, since a path is quoted only if it needs to be. The variables that GCC prints
    # repeat its command, or tell of Make's jobserver.
    lines = (line for line in steps.splitlines() if not re.match(r"[A-Z_]+=", line))
    facts = [text.decode(errors="surrogateescape"), *(decoded[name] for name in parts[1::2])]
    facts += [*programs, *(word for line in lines for word in _words_of(line))]
    return Report(
        digest=digest_of(request.paths.portable(fact) for fact in facts),
        files=list(dict.fromkeys([*headers, *programs, *others])),
        headers=headers,
        printed=done.stderr,
        is_forbidden=bool(request.forbidden and re.search(request.forbidden, text)),
    )


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]


def _commands_in(plan: str) -> Iterator[list[str]]:
    return (_words_of(line) for line in plan.splitlines() if re.match(r" [^ (]", line))


def _words_of(line: str) -> list[str]:
    return [bare or re.sub(r"\\(.)", r"\1", quoted) for quoted, bare in _WORD.findall(line)]


def _is_file(name: str) -> bool:
    return os.path.isfile(name)  # noqa: PTH113


def _is_machine_code(program: str) -> bool:
    if not _is_file(program):
        return False
    with Path(program).open("rb") as file:
        return file.read(2) != b"#!"


def _holds(request: Request, report: Report) -> bool:
    if report.problem or report.is_forbidden:
        return False
    if not request.known_files:
        return report.digest == request.digest
    return {*map(os.path.realpath, report.files)} <= {*map(os.path.realpath, request.known_files)}


def answer(file: Path) -> int:
    request: Request = pickle.loads(file.read_bytes())
    for name in request.withheld:
        os.environ.pop(name, None)
    report = _report_on(request)
    file.write_bytes(pickle.dumps(replace(report, holds=(holds := _holds(request, report)))))
    if holds:
        return 0
    if sys.platform == "win32":
        return subprocess.call(request.command)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execvp(request.command[0], [*request.command])


if __name__ == "__main__":
    from lce_build.checkpoint import compiler_report  # By this name, pickle finds its classes.

    status = compiler_report.answer(Path(sys.argv[1]))
    sys.exit(status - (1 << 32) if status >= 1 << 31 else status)  # As a C int.
