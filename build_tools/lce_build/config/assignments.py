"""Evaluates the `environment` settings, which are sh's assignments, on any system."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.placeholders import with_values
from lce_build.system.errors import BuildError

_NAME = r"[A-Za-z_]\w*"
_ESCAPED_IN_QUOTES = r'\\([$`"\\\n])'


def evaluate(
    assignments: str, base: Mapping[str, str], top: Path, package: Path, *, strict: bool = True
) -> dict[str, str]:
    """Returns the variables that `assignments` set, in the environment `base` and folder `top`.

    Unless `strict`, a command substitution may fail, as one that needs the compilers does later.
    """
    reader, assigned = _Reader(assignments, dict(base), top, strict), {}
    while reader.take(r"\s*") and reader.rest:
        if not (start := reader.take(rf"({_NAME})=")):
            raise BuildError('`environment` must be assignments such as A="b c". Correct it.')
        try:
            value = with_values(reader.word(), project=top, package=package)
        except ValueError as error:  # The value is not shown, since it may hold a password.
            raise BuildError(f"{start[1]} in `environment` {error}. Correct it.") from None
        assigned[start[1]] = reader.variables[start[1]] = value
    return assigned


@dataclass
class _Reader:
    rest: str
    variables: dict[str, str]
    folder: Path
    is_strict: bool

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := re.match(pattern, self.rest, re.DOTALL | re.ASCII):
            self.rest = self.rest[match.end() :]
        return match

    def word(self) -> str:
        value, is_quoted = "", False
        while is_quoted or re.match(r"\S", self.rest):
            if self.take('"'):
                is_quoted = not is_quoted
            elif not is_quoted and (match := self.take(r"'([^']*)'")):
                value += match[1]
            elif match := self.take(_ESCAPED_IN_QUOTES if is_quoted else r"\\(.)"):
                value += match[1].strip("\n")
            elif match := self.take(rf"\$({_NAME})|\$\{{({_NAME})\}}"):
                value += self.variables.get(match[1] or match[2], "")
            elif match := self.take(r"\$\(|`([^`]*)`"):
                value += self._output_of(self._command() if match[1] is None else match[1])
            elif match := self.take(r"(?!\$\{)." if is_quoted else r"(?!\$\{)[^';&|<>()]"):
                value += match[0]
            else:
                raise ValueError("has an open quote, or more than $NAME, ${NAME} and $(command)")
        return value

    def _command(self) -> str:
        command, depth = "", 1
        while match := self.take(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|."""):
            if not (depth := depth + {"(": 1, ")": -1}.get(match[0], 0)):
                return command
            command += match[0]
        raise ValueError("has a $( that is not closed")

    def _output_of(self, command: str) -> str:
        if command.strip() == "pwd":
            return str(self.folder)
        done = subprocess.run(
            command, shell=True, env=self.variables, cwd=self.folder, stdout=subprocess.PIPE
        )
        if done.returncode and self.is_strict:
            raise ValueError(f"has a command that exited with code {done.returncode}")
        return os.fsdecode(done.stdout).rstrip("\r\n")
