"""Runs a real compiler, after behaving as the source's first line asks: `// take=300 hold=1`.

meet=NAME  first waits for that source to start too, however slow the machine is
take=MIB   holds that much memory, taken gradually
shared=1   in an anonymous mapping that is shared
hold=S     for that many seconds
forks=N    in that many more processes, which share it
leave=S    the first process then starts afresh, without that memory, and waits that long
die=N      is killed by SIGKILL on its first N attempts
print=MIB  prints that much
until=PATH waits for that file to exist, with its memory taken and before `hold`

Meanwhile the object is half written. $ATTEMPTS, if set, is a file that lists each attempt.
$GOVERNOR_PID, if set, keeps memory from growing while that process waits for a CPU.
"""

import mmap
import os
import signal
import sys
import time
from pathlib import Path


def keep_pace_with(pid):
    """Returns once the process is asleep, or has had some CPU time."""

    def status():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields[0], fields[11:13]

    _, cpu_time = status()
    while status() == ("R", cpu_time):
        time.sleep(0.002)


command = sys.argv[1:]
source = next((Path(word) for word in command if word.endswith(".c")), None)
if source and {"-o", "/c"} & {*command}:
    options = dict(w.split("=") for w in source.read_text().splitlines()[0].split() if "=" in w)
    if "-o" in command:
        Path(command[command.index("-o") + 1]).write_bytes(b"\x7fELF, cut short")
    attempts = 0
    if log := os.environ.get("ATTEMPTS"):
        with Path(log).open("a") as file:
            file.write(f"{source.name} {os.getpid()}\n")
        if "die" in options:  # A job that reads its log cannot be saved.
            attempts = Path(log).read_text().split().count(source.name)
    print(f"compiling {source.name}", file=sys.stderr, flush=True)
    if 0 < attempts <= int(options.get("die", 0)):
        os.kill(os.getpid(), signal.SIGKILL)
    for _ in range(int(options.get("print", 0))):
        sys.stderr.write(("x" * 1023 + "\n") * 1024)
    while "meet" in options and options["meet"] not in Path(log).read_text().split():
        time.sleep(0.05)
    taken = []
    for _ in range(int(options.get("take", 0)) // 2):
        taken.append(b"x" * (2 << 20))
        if "shared" in options:
            taken[-1], content = mmap.mmap(-1, 2 << 20), taken[-1]
            taken[-1].write(content)
        time.sleep(0.005)
        if governor := os.environ.get("GOVERNOR_PID"):
            keep_pace_with(governor)
    is_worker = any(os.fork() == 0 for _ in range(int(options.get("forks", 0))))
    if "leave" in options and not is_worker:
        script = f'sleep {options["leave"]} && exec "$@"'
        os.execvp("sh", ["sh", "-c", script, "sh", *command])
    while not Path(options.get("until", ".")).exists():
        time.sleep(0.05)
    time.sleep(float(options.get("hold", 0)))
    if is_worker:
        os._exit(0)
if sys.platform == "win32":
    import subprocess

    taken = None
    sys.exit(subprocess.call(command))
os.execvp(command[0], command)
