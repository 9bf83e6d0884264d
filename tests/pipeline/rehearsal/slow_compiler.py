"""Compiles one file a stage. At the second, the stage's time is up.

It tells the build so with SIGTERM, as the build's own timer does, so no test depends on speed.
"""

import os
import sys
import time

import psutil

# A mark on the build's process, since a file would be saved and restored with the job.
MARK, SPENT = psutil.RLIMIT_MSGQUEUE, (0, 0)

command = sys.argv[1:]
build = next(each for each in psutil.Process().parents() if "--time-limit" in each.cmdline())
if build.rlimit(MARK) == SPENT:
    assert "5h30m" in build.cmdline()
    build.terminate()
    time.sleep(300)
build.rlimit(MARK, SPENT)
os.execvp(command[0], command)
