"""Windows job objects, which hold a process together with everything that it starts."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

CREATE_SUSPENDED = 0x4
_EXTENDED_LIMITS = 9
_BREAKAWAY_OK = 0x800  # Bazel's server asks to leave its client's job.
_KILL_ON_CLOSE = 0x2000
_QUOTA_TERMINATE_AND_RESUME = 0x100 | 0x1 | 0x800

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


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


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class JobObject:
    def __init__(self, *, kill_on_close: bool) -> None:
        """Windows closes the object when this process ends, however that happens."""
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _Limits(flags=_BREAKAWAY_OK | (_KILL_ON_CLOSE if kill_on_close else 0))
        arguments = (_EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        _checked(_kernel.SetInformationJobObject(self._handle, *arguments))

    def adopt(self, pid: int) -> None:
        """Takes a process that was created suspended, so has no children yet, and lets it run."""
        process = wintypes.HANDLE(
            _checked(_kernel.OpenProcess(_QUOTA_TERMINATE_AND_RESUME, 0, pid))
        )
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            _kernel.CloseHandle(process)

    def largest_process(self) -> int:
        """The most memory that any one of its processes has committed."""
        limits = _Limits()
        arguments = (_EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits), None)
        _kernel.QueryInformationJobObject(self._handle, *arguments)
        return int(limits.largest_process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)
        self._handle = wintypes.HANDLE()
