"""A child process that can be ended together with all that it starts."""

import marshal
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

Command = Sequence[str | Path]

if sys.platform == "win32":
    from lce_build.system.job_object import CREATE_SUSPENDED, JobObject

    class ProcessTree(subprocess.Popen[Any]):
        def __init__(self, command: Command, *, tied: bool = False, **options: Any) -> None:
            """Starts `command`. A `tied` tree ends with its `with` block, or with this process."""
            self.job = JobObject(kill_on_close=tied)
            flags = CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
            super().__init__(command, creationflags=flags, **options)
            self.job.adopt(self.pid)

        def kill_all(self) -> None:
            self.job.kill()

        terminate_all = kill_all

        def __exit__(self, *failure: Any) -> None:
            try:
                super().__exit__(*failure)
            finally:
                self.job.close()

else:
    _KEEPER = Path(__file__).with_name("keeper.py")

    class ProcessTree(subprocess.Popen[Any]):
        def __init__(self, command: Command, *, tied: bool = False, **options: Any) -> None:
            """Starts `command`. A `tied` tree ends with the command, or with this process."""
            self._lifeline: BinaryIO | None = None
            if not tied:
                super().__init__(command, start_new_session=True, **options)
                return
            # The keeper's Python gets our environment, since the command's might not suit it.
            given = options.pop("env", None)
            variables = (os.environ if given is None else given).items()
            environment = {os.fsencode(name): os.fsencode(value) for name, value in variables}
            theirs, ours = os.pipe()
            self._lifeline = os.fdopen(ours, "wb")
            keeper: Command = [sys.executable, "-I", "-S", _KEEPER, str(theirs), *command]
            try:
                super().__init__(keeper, start_new_session=True, pass_fds=[theirs], **options)
            finally:
                os.close(theirs)
            marshal.dump(environment, self._lifeline)
            self._lifeline.flush()

        def kill_all(self) -> None:
            if self._lifeline:
                self._lifeline.close()
                self.wait()
            else:
                self._signal_all(signal.SIGKILL)

        def __exit__(self, *failure: Any) -> None:
            if self._lifeline:
                self.kill_all()
            super().__exit__(*failure)

        def terminate_all(self) -> None:
            """Sends SIGTERM, since a build in the background of a script would ignore SIGINT."""
            self._signal_all(signal.SIGTERM)

        def _signal_all(self, number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
