"""Failures for want of memory, disk or time."""

from lce_build.explain.explanation import Kind
from lce_build.explain.rule import Rule, Weight

_GOVERN = (
    "Build with `lce-build cmake` or `lce-build bazel`, which fit the jobs to the memory; if you "
    "do, lower --memory or --jobs."
)
_CONFIRM = f"{_GOVERN} To confirm the cause, look for oom-kill in `dmesg`."
_UNPROVEN = "which usually means that memory ran out, though signal 9 alone does not prove it."
_FREE_SPACE = (
    "Free space on the disks of the build folder and of TMPDIR (`df -h`, `df -i`), or build "
    "without debug information. `lce-build doctor` checks the disk."
)

MEMORY_RULES = (
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        (" memory",),
        (
            r"^error: (?P<job>.{1,300}) does not fit in memory: "
            r"it needs at least (?P<need>[^,]{1,20})",
        ),
        "{job} needs at least {need}, which the budget cannot give it even alone.",
        "Raise --memory if the machine has more, or split the file, or build it with less "
        "optimisation or debug information. Fewer jobs cannot help.",
    ),
    Rule(
        Kind.ADDRESS_SPACE,
        Weight.CAUSE,
        ("error ",),
        (r"error (?:C1002|LNK1248)\b", r"error C3859: virtual memory range"),
        "One MSVC process outgrew its address space, as the 32-bit tools do on large inputs.",
        "Use the 64-bit tools (CMake: -T host=x64; MSBuild: /p:PreferredToolArchitecture=x64), or "
        "split the input. Fewer jobs cannot help.",
    ),
    Rule(
        Kind.ADDRESS_SPACE,
        Weight.CAUSE,
        (" memory",),
        (
            r"^virtual memory exhausted\b",
            r": [Mm]emory exhausted$",
            r"(?:mmap|failed to map)[^:]{0,80}: (?:.{0,200}: )?Cannot allocate memory",
            r"mmap offset \d{1,20} size \d{1,20} failed: Cannot allocate memory",
        ),
        "One process ran out of address space, as happens to 32-bit tools or under ulimit -v.",
        "Use a 64-bit toolchain, lift `ulimit -v`, or build that file with -O1 and without -g. "
        "Fewer jobs help only where overcommit is off.",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        (" memory", "memoryerror"),
        (r"java\.lang\.OutOfMemoryError(?::|$)", r"(?:[Bb]azel|Blaze|JVM) ran out of memory"),
        "A Java process, such as Bazel's server, ran out of memory.",
        "Give it more with the startup option --host_jvm_args=-Xmx4g, or lower --jobs.",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        ("error ", "paging file"),
        (r"error (?:C1060|C1076|C3859|LNK1102)\b", r"The paging file is too small"),
        "Windows could not give a build tool the memory that it asked for.",
        "Lower --jobs and /MP, enlarge the paging file, and use the 64-bit tools (-T host=x64).",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        (" memory", "memoryerror", "error:", "kill", "bad_alloc"),
        (
            r"(?i:: out of memory)(?:$| allocating|[.:]| \()",
            r"^out of memory allocating",
            r"[:\]] Cannot allocate memory",
            r"(?:instance of '|exception of type |what\(\): {1,2})std::bad_alloc",
            r"^MemoryError(?::|$)|\berror: OutOfMemory$",
            r"insufficient memory for the Java Runtime",
            r"[Oo]ut of memory: Kill(?:ed)? process|oom-kill:|\bOOMKilled(?:$|[.,)]|\": true)",
        ),
        "Memory ran out.",
        f"{_GOVERN} If one job fails even alone, check `ulimit -v` or split its file.",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.KILL,
        ("kill", "signal"),
        (
            r"(?:ld|lto-wrapper) terminated with signal 9\b",
            r"Killed(?:: 9)? signal terminated program (?:ld|collect2|lto1)",
            r"linker command failed due to signal 9",
        ),
        f"The linker was killed, {_UNPROVEN}",
        f"{_GOVERN} Links need less with lld, with -gsplit-dwarf, or without LTO.",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.KILL,
        ("kill", "signal"),
        (
            r"error: Killed(?:: 9)? (?:signal terminated program|\(program)",
            r"unable to execute command: Killed",
            r"failed:? \(Killed\)",
            r"\*\*\* \[.{1,400}\] Killed",
            r"died (?:due to signal 9\b|with <Signals\.SIGKILL)|\(signal: 9, SIGKILL",
        ),
        f"A compiler or other build step was killed, {_UNPROVEN}",
        _CONFIRM,
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.KILL,
        ("server terminated", "bazel server"),
        (r"^Server terminated abruptly", r"unexpected EOF from Bazel server"),
        "Bazel's server vanished, most often killed for memory, though the log does not prove it.",
        f"{_CONFIRM} If there is none, read server/jvm.out in Bazel's output base.",
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.HINT,
        ("kill", " 137", "code=137"),
        (
            r"^Killed(?:: 9)?$|\d Killed(?:: 9)?(?: {2}|$)",
            r"was killed by SIGKILL|Subprocess killed$",
            r"(?:Error|Exit|[Ee]xit (?:code|status):?|exited with code) 137\b|\[code=137\]",
        ),
        f"A process was killed, {_UNPROVEN}",
        _CONFIRM,
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.HINT,
        ("error:",),
        (
            r"error: Terminated (?:signal terminated program|\(program)",
            r"unable to execute command: Terminated|ld terminated with signal 15\b",
        ),
        "A compiler or linker was terminated from outside, by a cancellation or by a memory "
        "watchdog such as earlyoom; the log does not prove which.",
        f"Check that the job was not cancelled. {_GOVERN}",
    ),
)

RESOURCE_RULES = (
    *MEMORY_RULES,
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.HINT,
        ("signal", "lost communication"),
        (r"^The runner has received a shutdown signal", r"runner.{0,200} lost communication with"),
        "The CI runner went away, often for lack of memory, though the log does not prove it.",
        f"If it recurs at the same point, suspect memory and not a reclaimed machine. {_GOVERN}",
    ),
    Rule(
        Kind.DISK_FULL,
        Weight.CAUSE,
        (" space", "quota", "error ", "errno="),
        (
            r"[:\](,] ?'?[Nn]o space left on device|^No space left on device|: NoSpaceLeft\b",
            r"Disk quota exceeded|not enough space on the disk|You don't have enough free space",
            r"error LNK1180\b|error LNK1116\b.{0,300}code 112|^ld: .{0,400}errno=28\b",
        ),
        "A disk filled up, or reached its quota.",
        f"{_FREE_SPACE} Then delete the output that was being written.",
    ),
    Rule(
        Kind.DISK_FULL,
        Weight.DAMAGE,
        ("bus error", "error "),
        (
            r"ld terminated with signal 7\b|unable to execute command: Bus error",
            r"Linking .{1,400} failed: \(Bus error\)|error (?:LNK1106|LNK1201|C1085)\b",
        ),
        "A tool failed in a way that usually means a full disk, though the log does not prove it.",
        _FREE_SPACE,
    ),
    Rule(
        Kind.TIMEOUT,
        Weight.ERROR,
        ("timed out", "exceeded", "timeout", "longer than"),
        (
            r"has exceeded the maximum execution time|^The action .{0,300}has timed out",
            r"execution took longer than|ran longer than the maximum time",
            r"^Build timed out|^Timeout has been exceeded|^Cancelling nested steps due to timeout",
            r"^Too long with no output|^timeout: sending signal",
        ),
        "The job was stopped at its time limit.",
        "Raise the limit (timeout-minutes on GitHub), keep a ccache or a Bazel disk cache between "
        "runs, or split the job. If the log falls silent before this line, that step hung.",
    ),
    Rule(
        Kind.TIMEOUT,
        Weight.ERROR,
        ("timed out", "exceeded", "timeout"),
        (
            r"\*\*\*Timeout| TIMEOUT in \d|^-{0,2} ?Test timed out|Failed: Timeout [>(]",
            r"TimeoutExpired: |failed:? \(Timeout\)|failed due to timeout",
            r"(?:error|command): CPU time limit exceeded|\] CPU time limit exceeded",
        ),
        "A test or a command ran past its own time limit.",
        "Run it alone to see whether it hangs. If it is only slow, raise its limit (ctest "
        "--timeout, Bazel's --test_timeout, `ulimit -t`).",
    ),
    Rule(
        Kind.TIMEOUT,
        Weight.HINT,
        ("timed out", "timeout", "sent nothing"),
        (
            r"(?:Read|[Cc]onnect(?:ion)?|Operation) timed out|Timeout was reached",
            r"^error: .{1,300} sent nothing for \d",
        ),
        "A download or a connection timed out.",
        "Run it again. If it recurs, check the proxy, or use a mirror or a longer timeout.",
    ),
    Rule(
        Kind.TIMEOUT,
        Weight.HINT,
        ("code 124", "error ", "error:"),
        (r"(?:exit code|\] Error) 124\b", r"^error: .{1,300} ran out of time"),
        "A command seems to have been stopped at a time limit.",
        "Raise the limit given to `timeout`, or find the step that hung just above this line.",
    ),
)
