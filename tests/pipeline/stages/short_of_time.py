"""Runs lce-build, whose time is up once a file exists: `short_of_time.py FILE ARGUMENT...`."""

import runpy
import sys
import threading
import time
from pathlib import Path

from lce_build.checkpoint.stage import Stage

deadline_file, keep_time = Path(sys.argv.pop(1)), Stage._keep_time


def stop_when_told(stage):
    while not deadline_file.exists():
        time.sleep(0.02)
    stage.stop()


def keep_time_and_watch(stage):
    threading.Thread(target=stop_when_told, args=[stage], daemon=True).start()
    keep_time(stage)


Stage._keep_time = keep_time_and_watch
runpy.run_module("lce_build", run_name="__main__")
