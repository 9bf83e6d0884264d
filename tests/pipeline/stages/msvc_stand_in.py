"""Runs a real compiler, which then resembles MSVC in one way.

translate COMMAND...      /showIncludes prints $VSLANG, in the console's code page
share SERVER COMMAND...   a file's first compile starts SERVER, and all fail if any has ended
"""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path


def translate(*command):
    if sys.platform == "win32":
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        headers = re.findall(r"Note: including file: *(.*?)\r?\n", done.stdout.decode())
        console = ctypes.windll.kernel32.GetConsoleOutputCP()
        encoding = f"cp{console}" if console else "mbcs"
    else:
        command = ["-H" if word == "/showIncludes" else word for word in command]
        done = subprocess.run(command, stderr=subprocess.PIPE, check=False)
        headers, encoding = re.findall(r"(?m)^\.+ (.*)", done.stderr.decode()), "utf-8"
    lines = [source.name, *(os.environ["VSLANG"] + header for header in headers)]
    sys.stdout.buffer.write("".join(line + os.linesep for line in lines).encode(encoding))
    return done.returncode


def share(server, *command):
    import psutil

    note = Path(f"{source.name}.server")
    if not note.exists():
        process = psutil.Popen([server, "-E", "sleep", "600"])  # It is a copy of CMake.
        Path(f"{note}-draft").write_text(f"{process.pid} {process.create_time()}")
        Path(f"{note}-draft").replace(note)
    code = subprocess.call(command)
    for pid, created in (it.read_text().split() for it in Path().glob("*.server")):
        if int(pid) not in psutil.pids() or str(psutil.Process(int(pid)).create_time()) != created:
            return "fatal error C1090: PDB API call failed"
    return code


source = next(Path(word) for word in sys.argv if word.endswith(".c"))
sys.exit({"translate": translate, "share": share}[sys.argv[1]](*sys.argv[2:]))
