"""A child process that can be ended together with all that it starts."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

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

    class ProcessTree(subprocess.Popen[Any]):
        def __init__(self, command: Command, **options: Any) -> None:
            super().__init__(command, start_new_session=True, **options)

        def kill_all(self) -> None:
            self._signal_all(signal.SIGKILL)

        def terminate_all(self) -> None:
            """Sends SIGTERM, since a build in the background of a script would ignore SIGINT."""
            self._signal_all(signal.SIGTERM)

        def _signal_all(self, number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
