"""Compiles one file a stage. At the second, the stage's time is up.

It tells the build so with SIGTERM, as the build's own timer does, so no test depends on speed.
"""

import os
import resource
import sys
import time
from pathlib import Path

# A mark on Ninja's process, since a job that went by a file could not be restored.
MARK, SPENT = resource.RLIMIT_MSGQUEUE, (0, 0)

command, ninja = sys.argv[1:], os.getpid()
while "(ninja)" not in (status := Path(f"/proc/{ninja}/stat").read_text()):
    ninja = int(status.rpartition(")")[2].split()[1])
if resource.prlimit(ninja, MARK) == SPENT:
    import psutil

    build = next(each for each in psutil.Process().parents() if "--time-limit" in each.cmdline())
    assert "5h30m" in build.cmdline()
    build.terminate()
    time.sleep(300)
resource.prlimit(ninja, MARK, SPENT)
os.execvp(command[0], command)
