"""Reads an action that Bazel runs through linux-sandbox or process-wrapper."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from lce_build.governor.commands import JobCommand, read_command
from lce_build.system.files import fingerprint

SANDBOX, PROCESS_WRAPPER = WRAPPERS = ("linux-sandbox", "process-wrapper")

_COMPILER = re.compile(r"(.*[-_])?(g?cc|[gc]\+\+|clang(\+\+)?|zig|nvcc|cc_wrapper)[-\d.]*(\.sh)?")
_TIMEOUT = re.compile(r"(?:^| )(?:-T |--timeout=)(\d+)")
_OUTPUT = re.compile(r"""bazel-out/[^/\s]+/(?:bin|testlogs)/([^\s"';)]+)""")


def is_action(arguments: Sequence[str]) -> bool:
    return Path(arguments[0]).name in WRAPPERS


def read_action(arguments: Sequence[str], cwd: Path) -> JobCommand | None:
    """Returns None for what is no action: a repository rule's command, or a probe."""
    sandbox = _sandbox_of(arguments)
    command = list(arguments[len(sandbox) :])
    if "execroot" not in cwd.parts or command in ([], ["/bin/true"]):
        return None
    timeout = _TIMEOUT.search(" ".join(sandbox))
    job = replace(read_command(command, cwd, cwd, cwd), sandbox=sandbox)
    if job.output and _COMPILER.fullmatch(Path(command[0]).name):
        # Sandboxes come and go, but the source stays where their links lead.
        return replace(job, source=job.source and job.source.resolve())
    if (program := Path(command[0]).name) == "test-setup.sh" and command[1:]:
        name = path = command[1].removeprefix("./")
    elif outputs := _OUTPUT.findall(" ".join(job.words)):
        name = path = outputs[-1]
    else:
        name, path = program, ""
    return replace(
        job,
        # The actions of one package predict each other.
        key=posixpath.join("actions", posixpath.dirname(path), fingerprint(*command)),
        name=name,
        output=None,
        source=None,
        is_compiler=False,
        timeout=float(timeout[1]) if timeout else 0,
    )


def _sandbox_of(arguments: Sequence[str]) -> tuple[str, ...]:
    """Returns the words that come before the action's own."""
    if Path(arguments[0]).name == SANDBOX:
        return (*takewhile("--".__ne__, arguments), "--")
    end = 1 + len([*takewhile(lambda word: word.startswith("--"), arguments[1:])])
    if tuple(arguments[end : end + 2]) == ("/usr/bin/sandbox-exec", "-f"):
        end += 3
    return tuple(arguments[:end])
