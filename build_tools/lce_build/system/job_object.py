"""Wraps Windows's job objects, which hold a process tree, and its processes and semaphores."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes
from pathlib import PureWindowsPath

assert sys.platform == "win32"

CREATE_SUSPENDED = 0x4
_PROCESS_IDS, _EXTENDED_LIMITS = 3, 9
_KILL_ON_CLOSE = 0x2000
_QUOTA_TERMINATE_AND_RESUME = 0x100 | 0x1 | 0x800
_QUERY_AND_TERMINATE = 0x1000 | 0x1
_MOST_PROCESSES = 4096
_LONGEST_PATH = 32768

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE
_kernel.CreateSemaphoreW.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with the unused fields run together."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_sets", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priorities", wintypes.DWORD * 2),
        ("transfers", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 2),
        ("largest_process", ctypes.c_size_t),
        ("peak", ctypes.c_size_t),
    )


class _ProcessIds(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("pids", ctypes.c_size_t * _MOST_PROCESSES),
    )


class _BasicInformation(ctypes.Structure):
    """PROCESS_BASIC_INFORMATION, with the unused fields run together."""

    _fields_ = (("unused", ctypes.c_size_t * 5), ("parent", ctypes.c_size_t))


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def named_semaphore(name: str, count: int) -> Iterator[None]:
    handle = wintypes.HANDLE(_checked(_kernel.CreateSemaphoreW(None, count, count + 1, name)))
    try:
        yield
    finally:
        _kernel.CloseHandle(handle)


class OpenProcess:
    """A handle to a process, which keeps its pid from being reused."""

    def __init__(self, pid: int) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.OpenProcess(_QUERY_AND_TERMINATE, 0, pid)))

    def parent(self) -> int:
        facts = _BasicInformation()
        arguments = (0, ctypes.byref(facts), ctypes.sizeof(facts), None)
        ctypes.WinDLL("ntdll").NtQueryInformationProcess(self._handle, *arguments)
        return int(facts.parent)

    def program(self) -> str:
        path, size = ctypes.create_unicode_buffer(_LONGEST_PATH), wintypes.DWORD(_LONGEST_PATH)
        _kernel.QueryFullProcessImageNameW(self._handle, 0, path, ctypes.byref(size))
        return PureWindowsPath(path.value).name

    def kill(self) -> None:
        _kernel.TerminateProcess(self._handle, 1)

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)


class JobObject:
    def __init__(self, *, kill_on_close: bool) -> None:
        """Creates a job object, which Windows closes when this process ends in any way."""
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        # No BREAKAWAY_OK: the children of a venv's Python leave its launcher's job unasked, and
        # then every enclosing job that allows it.
        limits = _Limits(flags=_KILL_ON_CLOSE if kill_on_close else 0)
        arguments = (_EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        _checked(_kernel.SetInformationJobObject(self._handle, *arguments))

    def adopt(self, pid: int) -> None:
        """Adds a process that was created suspended, so has no children yet, and resumes it."""
        process = wintypes.HANDLE(
            _checked(_kernel.OpenProcess(_QUOTA_TERMINATE_AND_RESUME, 0, pid))
        )
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            _kernel.CloseHandle(process)

    def pids(self) -> list[int]:
        ids = _ProcessIds()
        arguments = (_PROCESS_IDS, ctypes.byref(ids), ctypes.sizeof(ids), None)
        _kernel.QueryInformationJobObject(self._handle, *arguments)
        return list(ids.pids[: ids.listed])

    def largest_process(self) -> int:
        """Returns the most memory that any one of its processes has committed."""
        limits = _Limits()
        arguments = (_EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits), None)
        _kernel.QueryInformationJobObject(self._handle, *arguments)
        return int(limits.largest_process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)
        self._handle = wintypes.HANDLE()
