"""Failures for want of memory, and the kills that look like them."""

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight

_GOVERN = (
    "Build with `lce-build run -- COMMAND` (or `lce-build cmake` or `bazel`), which fits the jobs "
    "to the memory; if you do, lower --memory or --jobs."
)
_CONFIRM = f"{_GOVERN} To confirm the cause, look for oom-kill in `dmesg`."
_UNPROVEN = "which usually means that memory ran out, though signal 9 alone does not prove it."
_SHORTAGE = Alternative(Kind.OUT_OF_MEMORY, "The jobs together used up the memory.", _GOVERN)
_ADDRESS_SPACE = Alternative(
    Kind.ADDRESS_SPACE,
    "One process ran out of address space, as happens to 32-bit tools or under ulimit -v.",
    "Use a 64-bit toolchain, lift `ulimit -v`, or build that file with -O1 and without -g.",
)
_STOPPED = Alternative(
    Kind.UNKNOWN,
    "A person, a time limit or, on macOS, an invalid code signature had it killed.",
    "Check whether the job was cancelled. On macOS, run `codesign -v` on the program.",
)
_SIGN = (
    "Find the program and its libraries with `codesign -v`, and sign them again with `codesign -f "
    "-s -`. Delete a signed file before replacing it, and sign it after strip or install_name_tool."
)
_SMALL_ADDRESS_SPACE = (
    r"\b(?:i[3-6]86|armv[5-7]\w?|armhf|armel|gnueabi(?:hf)?|mipsel|mingw32|32-bit)\b|ulimit -v"
    r"|exhausted: Operation not permitted"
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
            r": [Mm]emory exhausted$",
            r"(?:mmap|failed to map)[^:]{0,80}: (?:.{0,200}: )?Cannot allocate memory",
            r"mmap offset \d{1,20} size \d{1,20} failed: Cannot allocate memory",
        ),
        _ADDRESS_SPACE.cause,
        _ADDRESS_SPACE.remedy,
        (_SHORTAGE,),
    ),
    Rule(
        Kind.ADDRESS_SPACE,
        Weight.CAUSE,
        (" memory",),
        (r"^virtual memory exhausted\b",),
        _ADDRESS_SPACE.cause,
        _ADDRESS_SPACE.remedy,
        (_SHORTAGE,),
        context=(_SMALL_ADDRESS_SPACE,),
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        (" memory",),
        (r"^virtual memory exhausted\b",),
        "The compiler was refused memory, which on a 64-bit machine means that it ran out.",
        _GOVERN,
        (_ADDRESS_SPACE,),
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
        "Build with `lce-build run -- COMMAND`, or lower --jobs and /MP. Enlarge the paging file.",
        (
            Alternative(
                Kind.ADDRESS_SPACE,
                "The 32-bit tools ran out of address space.",
                "Use the 64-bit tools (CMake: -T host=x64).",
            ),
        ),
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.CAUSE,
        (" memory", "memory alloc", "memoryerror", "error:", "kill", "bad_alloc", "outofmemory"),
        (
            r"(?i:: out of memory)(?:$| allocating|[.:]| \()",
            r"^out of memory allocating",
            r"[:\]] [Cc]annot allocate memory(?! in static TLS)|heap out of memory|^Out of memory!",
            r": Memory allocation failure|System\.OutOfMemoryException|Not enough memory resources",
            r"(?:instance of '|exception of type |what\(\): {1,2})std::bad_alloc",
            r"^memory allocation of \d{1,20} bytes failed",
            r"^MemoryError(?::|$)|\berror: OutOfMemory$",
            r"insufficient memory for the Java Runtime",
            r"[Oo]ut of memory: Kill(?:ed)? process|oom-kill:|\bOOMKilled(?:$|[.,)]|\": true)",
        ),
        "Memory ran out.",
        f"{_GOVERN} If one job fails even alone, check `ulimit -v` or split its file.",
        (_ADDRESS_SPACE,),
    ),
    Rule(
        Kind.UNKNOWN,
        Weight.KILL,
        ("kill",),
        (r"\*\*\* \[.{1,400}(?<!\.o)(?<!\.lo)\] Killed: 9",),
        "macOS killed a program, most often because its code signature is invalid.",
        _SIGN,
        (_SHORTAGE,),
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
        (_STOPPED,),
    ),
    Rule(
        Kind.OUT_OF_MEMORY,
        Weight.KILL,
        ("kill", "signal", "code -9", "status -9"),
        (
            r"error: Killed(?:: 9)? (?:signal terminated program|\(program)",
            r"unable to execute command: Killed",
            r"failed:? \(Killed\)",
            r"\*\*\* \[.{1,400}\] Killed",
            r"died (?:due to signal 9\b|with <Signals\.SIGKILL)|\(signal: 9, SIGKILL",
            r"error: command .{1,400} (?:terminated by signal 9|failed with exit (?:code"
            r"|status) -9)\b",
            r"/(?:compile|link): signal: killed|exec spawn helper: pid: \d+, signal: 9\b",
        ),
        f"A compiler or other build step was killed, {_UNPROVEN}",
        _CONFIRM,
        (_STOPPED,),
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
        (_STOPPED,),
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

RUNNER_LOST = Rule(
    Kind.OUT_OF_MEMORY,
    Weight.HINT,
    ("signal", "lost communication"),
    (r"^The runner has received a shutdown signal", r"runner.{0,200} lost communication with"),
    "The CI runner went away, often for lack of memory, though the log does not prove it.",
    f"If it recurs at the same point, suspect memory and not a reclaimed machine. {_GOVERN}",
)

INVALID_SIGNATURE = Rule(
    Kind.UNKNOWN,
    Weight.CAUSE,
    ("signature",),
    (r"\(Code Signature Invalid\)|code signature (?:invalid|in .{1,400} not valid for use)",),
    "macOS refused to run code whose signature is invalid.",
    _SIGN,
)
