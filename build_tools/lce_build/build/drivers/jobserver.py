"""GNU Make's jobserver, which shares one number of commands among Make, Ninja and cargo."""

import os
import re
import shutil
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

from lce_build.system.process import capture

if sys.platform == "win32":
    from lce_build.system.job_object import named_semaphore

# Make leaves the jobserver if it is given -j, and before 4.4 it can only inherit one as open files,
# which Python's subprocess closes. A sub-make has it already. -j1 may be what a Makefile needs.
MAKE_WRAPPER = """\
#!/bin/sh
# Written by lce-build. Without a governor, this only runs Make.
[ -p "$LCE_BUILD_JOBSERVER" ] || exec {program} "$@"
last=
for word; do
  case "$last $word" in *" -j1" | *" --jobs=1" | "-j 1" | "--jobs 1") exec {program} "$@" ;; esac
  last=$word
done
last=
for word; do
  shift
  case "$last $word" in
    "-j "*[!0-9]* | "--jobs "*[!0-9]*) is_count= ;;
    "-j "?* | "--jobs "?*) is_count=1 ;;
    *) is_count= ;;
  esac
  last=$word
  case $word in -j | -j[0-9]* | --jobs | --jobs=*) continue ;; esac
  [ "$is_count" ] || set -- "$@" "$word"
done
case $MAKEFLAGS in *--jobserver-auth=fifo:*) exec {program} "$@" ;; esac
if [ -z "$MAKELEVEL" ]; then
  exec 8<>"$LCE_BUILD_JOBSERVER" 9>&8
  export MAKEFLAGS="$MAKEFLAGS --jobserver-auth=8,9"
fi
exec {program} "$@"
"""


class Jobserver:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open = ExitStack()

    def serve(self, commands: int, flags: str) -> dict[str, str]:
        """Starts a new jobserver, as killed clients keep tokens, and returns its variables."""
        self.close()
        tokens = commands - 1  # The first command needs none.
        own = re.sub(r"(^| )(-j\d*|--jobs=\d+|--jobserver-\S+)(?= |$)", "", flags)
        if sys.platform == "win32":
            name = f"lce_build_{uuid.uuid4().hex}"
            self._open.enter_context(named_semaphore(name, tokens))
            return {"MAKEFLAGS": f"{own} -j{commands} --jobserver-auth={name}"}
        os.mkfifo(self._path, 0o600)
        self._open.callback(self._path.unlink, missing_ok=True)
        self._open.enter_context(self._path.open("r+b", buffering=0)).write(b"+" * tokens)
        named = f"-j{commands} --jobserver-auth=fifo:{self._path}"
        # An older Make would stop at a named pipe. Ninja knows no other kind.
        shared = named if _make_takes_a_named_pipe() and " " not in str(self._path) else ""
        return {
            "MAKEFLAGS": f"{own} {shared or f'-j{commands}'}",
            "CARGO_MAKEFLAGS": named,
            "LCE_BUILD_JOBSERVER": str(self._path),
        }

    def close(self) -> None:
        self._open.close()


def _make_takes_a_named_pipe() -> bool:
    if not (make := shutil.which("make")):
        return True
    version = re.match(r"GNU Make (\d+)\.(\d+)", capture([make, "--version"]).stdout)
    return bool(version and (int(version[1]), int(version[2])) >= (4, 4))
