"""Runs a real compiler, and shares a server as MSVC does: `msvc_stand_in.py SERVER COMMAND...`.

A file's first compile starts SERVER, and all fail if any has ended.
"""

import subprocess
import sys
from pathlib import Path

import psutil


def share(server, *command):
    note = Path(f"{source.name}.server")
    if not note.exists():
        process = psutil.Popen([server, "-E", "sleep", "600"])  # It is a copy of CMake.
        Path(f"{note}-draft").write_text(f"{process.pid} {process.create_time()}")
        Path(f"{note}-draft").replace(note)
    code = subprocess.call(command)
    for pid, created in (file.read_text().split() for file in Path().glob("*.server")):
        if int(pid) not in psutil.pids() or str(psutil.Process(int(pid)).create_time()) != created:
            return "fatal error C1090: PDB API call failed"
    return code


source = next(Path(word) for word in sys.argv if word.endswith(".c"))
sys.exit(share(*sys.argv[1:]))
