"""Run on Windows, this prints as JSON which processes stay in a tree: `windows_trees.py FOLDER`."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import psutil

from lce_build.build.drivers.bazel import Bazel
from lce_build.checkpoint.descendants import Descendants
from lce_build.governor.watchdog import tool_process
from lce_build.system.process import capture
from lce_build.system.process_tree import ProcessTree

BREAK_AWAY = """
import subprocess
try:
    subprocess.call("cmd /c exit", creationflags=subprocess.CREATE_BREAKAWAY_FROM_JOB)
    print("left")
except PermissionError:
    print("refused")
"""
START_DAEMON = """
import subprocess, sys
silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
sleep = [sys._base_executable, "-c", "import time; time.sleep(600)"]
print(subprocess.Popen(sleep, **silent).pid)
"""

folder, client = Path(sys.argv[1]), (sys.executable, "-c", BREAK_AWAY)
descendants = Descendants()
seen = {"breakaway from a command": capture(client).stdout.strip()}
with tool_process(client, folder, os.environ) as tool:
    seen["breakaway from the tool"] = tool.stdout.readline().decode().strip()

venv.create(folder / "venv")
python = folder / "venv" / "Scripts" / "python.exe"
with ProcessTree([python, "-c", START_DAEMON], stdout=subprocess.PIPE) as tree:
    child = psutil.Process(int(tree.stdout.readline()))
    tree.kill_all()
seen["a venv's child"] = "left" if psutil.wait_procs([child], 60)[1] else "ended"

bazel = Bazel(folder, (sys.executable, "-c", START_DAEMON), dict(os.environ))
daemon = psutil.Process(int(bazel.ask().stdout))
seen["a server after its client"] = "running" if daemon.is_running() else "ended"
descendants.end()
seen["a server after the stage"] = "left" if psutil.wait_procs([daemon], 60)[1] else "ended"
print(json.dumps(seen))
