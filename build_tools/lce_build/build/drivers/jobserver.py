"""GNU Make's jobserver, which shares one number of commands among Make, Ninja and cargo."""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from lce_build.system.process import capture

if sys.platform == "win32":
    from lce_build.system.job_object import named_semaphore

COMMANDS_VARIABLE = "LCE_BUILD_COMMANDS"
"""The environment variable that holds how many commands a tool may run at once."""
_COUNT_VARIABLES = ("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "NPY_NUM_BUILD_JOBS")
# In MAKEFLAGS, a backslash escapes a space, and the first word needs no dash.
_JOBS_OPTION = re.compile(
    r"(?<!\\ )(?:(?:^ *|(?<!\S)-)[bBdeikLmnpqrRsStw]*j|(?<!\S)--jobs=?) *(\d*)(?!\S)"
)
_JOBSERVER_OPTION = re.compile(r"(?<!\\ )(?<!\S)--jobserver-(?:auth|fds)=\S+")


class Jobserver:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open = ExitStack()

    def serve(self, commands: int) -> dict[str, str]:
        """Starts a new jobserver, as killed clients keep tokens, and returns its variables.

        Only cargo joins by these alone. See `parallel_variables`, and the wrapper of Make.
        """
        self.close()
        tokens = commands - 1  # The first command needs none.
        variables = {COMMANDS_VARIABLE: str(commands)}
        if sys.platform == "win32":
            name = f"lce_build_{uuid.uuid4().hex}"
            self._open.enter_context(named_semaphore(name, tokens))
            named = f"-j{commands} --jobserver-auth={name}"
            return {**variables, "LCE_BUILD_MAKEFLAGS": named, "CARGO_MAKEFLAGS": named}
        os.mkfifo(self._path, 0o600)
        self._open.callback(self._path.unlink, missing_ok=True)
        self._open.enter_context(self._path.open("r+b", buffering=0)).write(b"+" * tokens)
        named = f"-j{commands} --jobserver-auth=fifo:{self._path}"
        # An older Make would stop at a named pipe. Ninja knows no other kind.
        shared = named if _make_takes_a_named_pipe() and " " not in str(self._path) else ""
        return {
            **variables,
            "LCE_BUILD_MAKEFLAGS": shared or f"-j{commands}",
            "CARGO_MAKEFLAGS": named,
            "LCE_BUILD_TOKENS": str(self._path),
        }

    def close(self) -> None:
        self._open.close()


def parallel_variables(environment: Mapping[str, str], parallel: bool | None) -> dict[str, str]:
    """Returns the variables that hand a build's parallelism to the jobserver in `environment`.

    `parallel` is whether the user has told lce-build to run several jobs. If it is None, only the
    variables that ask for several already are replaced. One that asks for a single job never is.
    """
    options, *definitions = re.split(
        r"(?<!\\ )(?<!\S)--(?!\S)", environment.get("MAKEFLAGS", ""), maxsplit=1
    )
    counts = [
        *_JOBS_OPTION.findall(environment.get("GNUMAKEFLAGS", "")),
        *_JOBS_OPTION.findall(options),
    ]
    is_serial = counts[-1:] == ["1"]
    is_forced = parallel and not is_serial
    count, flags = environment[COMMANDS_VARIABLE], environment["LCE_BUILD_MAKEFLAGS"]
    if parallel is False:
        count, flags = "1", "-j1"
    variables = {}
    for name in _COUNT_VARIABLES:
        value = environment.get(name, "").strip()
        if int(value) > 1 if value.isdecimal() else is_forced:
            variables[name] = count
    if is_forced or (not is_serial and (counts or _JOBSERVER_OPTION.search(options))):
        # Make obeys the last -j. What follows `--` defines variables.
        variables["MAKEFLAGS"] = " --".join(
            [f"{_JOBSERVER_OPTION.sub('', options)} {flags}", *definitions]
        )
    return variables


def _make_takes_a_named_pipe() -> bool:
    if not (make := shutil.which("make")):
        return True
    version = re.match(r"GNU Make (\d+)\.(\d+)", capture([make, "--version"]).stdout)
    return bool(version and (int(version[1]), int(version[2])) >= (4, 4))
