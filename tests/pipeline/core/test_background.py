import os
import sys
import time
from contextlib import suppress

import psutil

from lce_build.system.background import BackgroundCommands


def test_leaving_ends_side_jobs_and_their_children(tmp_path):
    code = (
        "import subprocess, sys\n"
        "child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        "print(child.pid, file=open(sys.argv[1], 'w'), flush=True); child.wait()"
    )
    pid_file = tmp_path / "pid"
    pid_file.touch()
    with BackgroundCommands(1) as jobs:
        running, waiting = (
            jobs.start([sys.executable, "-c", code, pid_file], os.environ) for _ in range(2)
        )
        while not pid_file.read_text() and not running.done():
            time.sleep(0.02)
        child = psutil.Process(int(pid_file.read_text()))
    assert waiting.cancelled()
    assert not running.result(timeout=0).succeeded
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:  # A signal takes a moment.
            assert time.time() < child.create_time() + 60
            time.sleep(0.02)
