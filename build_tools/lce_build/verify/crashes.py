"""Says how a process failed, with a backtrace if it crashed or hung and a debugger is at hand."""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lce_build.platforms.table import QEMU, WINE
from lce_build.system.process import Outcome
from lce_build.system.process_tree import ProcessTree
from lce_build.verify.machines import Invocation, Machine, this_machine

_DEBUGGER_SECONDS = 60
_MOST_LINES = 40
_GDB_OPTIONS = ("-batch", "-nx", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off")
_GDB_REPORT = ("-ex", "x/i $pc", "-ex", "thread apply all -ascending backtrace 8", "-ex", "kill")
_GDB_LINE = re.compile(r"^(?:=> |#\d+ |Thread \d+ \().*", re.MULTILINE)
_WINE_EXCEPTION = re.compile(r"^wine: Unhandled (.+?)(?: at address|, starting)", re.MULTILINE)
_WINE_FRAME = re.compile(r"^(?:=>| +)\d+ 0x.*", re.MULTILINE)
# ctypes turns a crash on Windows into an OSError, after faulthandler has printed this.
_CAUGHT_EXCEPTION = re.compile(r"^Windows fatal exception: (.+)", re.MULTILINE)
_WINDOWS_EXCEPTIONS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000409: "an abort",
}


def describe_failure(machine: Machine, job: Invocation, outcome: Outcome, during: str) -> str:
    """Says how a process failed, in a sentence that lacks its subject.

    `during` says what the process was doing.
    """
    if exception := _WINE_EXCEPTION.search(outcome.stderr):
        # Wine cuts the exit code to a byte, but runs its own debugger.
        frames = _indented("Wine's backtrace:", _WINE_FRAME.findall(outcome.stdout))
        return f"was killed by an unhandled {exception[1]} {during}{outcome.tail}{frames}"
    if exception := _CAUGHT_EXCEPTION.search(outcome.stderr):
        return f"crashed ({exception[1]}) {during}{outcome.tail}"
    code = outcome.exit_code
    if code in _WINDOWS_EXCEPTIONS:
        return f"was killed by {_WINDOWS_EXCEPTIONS[code]} ({code:#x}) {during}{outcome.tail}"
    text = f"{outcome.ending} {during}"
    if code is None:
        text += f". The limit is {job.timeout_seconds:g} s."
    elif code == -signal.SIGILL:
        text += ". It has an instruction that this CPU lacks, or it reached a compiler's trap."
    can_debug = sys.platform == "linux" and machine.emulator is not WINE
    needs_backtrace = can_debug and (code is None or code < 0)
    return text + outcome.tail + (_backtrace(machine, job) if needs_backtrace else "")


def _backtrace(machine: Machine, job: Invocation) -> str:
    """Runs the job again, under gdb."""
    is_foreign = machine.emulator not in (None, QEMU["linux-x86_64"])
    name = "gdb-multiarch" if is_foreign else "gdb"
    gdb, timeout = shutil.which(name) or shutil.which("gdb-multiarch"), shutil.which("timeout")
    if gdb is None or timeout is None:
        return f"\nFor a backtrace, install {name if timeout else 'coreutils'}."
    # The interrupt stops a hung program where it is.
    interrupt = (timeout, "--foreground", "--signal=INT", str(job.timeout_seconds))
    patient = replace(job, timeout_seconds=job.timeout_seconds + _DEBUGGER_SECONDS)
    if machine.emulator:
        outcome = _debug_emulated(machine, patient, gdb, interrupt)
    else:
        debugger = (*interrupt, gdb, *_GDB_OPTIONS, "-ex", "run", *_GDB_REPORT, "--args")
        outcome = replace(machine, launcher=debugger).run(patient)
    if frames := _GDB_LINE.findall(outcome.stdout):
        return _indented("Backtrace of a second run:", frames)
    return f"\nA second run, under {name}, gave no backtrace.{outcome.tail}"


def _debug_emulated(
    machine: Machine, job: Invocation, gdb: str, interrupt: tuple[str, ...]
) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        socket = Path(scratch, "gdb")  # Unlike a port, no other user can reach it.
        stub = (*interrupt, *machine.launcher, "-g", str(socket), *job.command)
        silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        emulator = ProcessTree(stub, tied=True, cwd=job.cwd, env=machine.environment(job), **silent)
        stack.enter_context(emulator)
        while not socket.exists() and emulator.poll() is None:
            time.sleep(0.05)
        # Not the guest's root as gdb's, since the artifact lies outside it.
        folders = ":".join(map(str, machine.library_folders))
        sysroot = ("-iex", "set sysroot /", "-iex", f"set solib-search-path {folders}")
        attach = ("-ex", f"target remote {socket}", "-ex", "continue")
        command = (gdb, *_GDB_OPTIONS, *sysroot, *attach, *_GDB_REPORT, job.command[0])
        return this_machine().run(replace(job, command=command, variables={}))


def _indented(title: str, lines: list[str]) -> str:
    return f"\n{title}" + "".join(f"\n    {line}" for line in lines[:_MOST_LINES]) if lines else ""
