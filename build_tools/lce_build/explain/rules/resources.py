"""Failures for want of disk or time, or at another limit of the system."""

from dataclasses import replace

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight

_FEWER_JOBS = "run fewer jobs (`lce-build run --jobs N -- COMMAND` holds back even `make -j`)"
_FREE_SPACE = (
    "Free space on the disks of the build folder and of TMPDIR (`df -h`, `df -i`), or build "
    "without debug information. `lce-build doctor` checks the disk."
)

_LONG_COMMAND = Rule(
    Kind.RESOURCE_LIMIT,
    Weight.ERROR,
    ("too long", "lnk1170"),
    (
        r"(?:^|[:\]] )Argument list too long|^The (?:command|input) line is too long",
        r"error LNK1170\b|\(is the command line too long\?\)",
    ),
    "One command line is longer than the system or a tool allows.",
    "Pass its arguments in a response file (CMake: -DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON), link "
    "some objects into a static library first, or use a shorter build folder.",
)

LIMIT_RULES = (
    _LONG_COMMAND,
    # Windows has one error for a long path and a long command, so the failed call must decide.
    replace(
        _LONG_COMMAND,
        weight=Weight.CAUSE,
        wordings=(r"The filename or extension is too long",),
        alternatives=(
            Alternative(
                Kind.PATH_TOO_LONG,
                "The path of the program, or of its working folder, is too long.",
                "Build in a short folder such as C:\\b.",
            ),
        ),
        context=(r"CreateProcess|_execute_child|[Cc]ommand .{1,400} failed: |could not execute",),
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.CAUSE,
        ("too many open", "quotaexceeded", "file descriptors", "emfile"),
        (
            r"""(?:[:\](,.=-] ?["']?|^|(?i:error|failed|with|to|\d) )(?i:too many open files)""",
            r"(?:Process|System)FdQuotaExceeded|[:\]] No file descriptors available",
            r"(?i:error).{0,40}\bEMFILE\b",
        ),
        "A process, or the whole system, reached its limit on open files.",
        f"Raise it with `ulimit -n` (Docker: --ulimit nofile=65536), or {_FEWER_JOBS}.",
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.CAUSE,
        ("temporarily unav", " thread", "pthread_creat", "fork", "eagain"),
        (
            r"(?i:(?:fork|spawn|thread|clone|exec|system_error|what\(\)).{0,200}"
            r"(?<!retry: )resource temporarily unavailable)",
            r"^BlockingIOError: \[Errno (?:11|35)\] Resource temporarily unavailable",
            r"pthread_create?\b.{0,60}(?:EAGAIN|code: ?11\b)|libgomp: Thread creation failed",
            r"unable to create (?:new )?native thread|can't start new thread",
            r"failed to create new OS thread|: (?:[Cc]annot|can't) fork$",
            r"(?i:failed to (?:spawn|create|start) .{0,20}thread).{0,80}(?:os error 11|code: 11"
            r"|EAGAIN)",
            r"Resource temporarily unavailable \(os error (?:11|35)\)|\bspawn.{0,200} EAGAIN",
            r"fork: (?:retry: )?No child processes",
        ),
        "The system refused to start another process or thread, most often at a limit on them.",
        f"Raise `ulimit -u` or the container's --pids-limit, or {_FEWER_JOBS}.",
        (
            Alternative(
                Kind.OUT_OF_MEMORY,
                "There was no memory for another thread's stack.",
                "Build with `lce-build run -- COMMAND`, and check `ulimit -v` and `ulimit -s`.",
            ),
        ),
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.SUSPECT,
        ("temporarily unav",),
        (r"fork: retry: Resource temporarily unavailable",),
        "The shell had to wait to start a process, at a limit on their number.",
        f"Raise `ulimit -u` or the container's --pids-limit, or {_FEWER_JOBS}.",
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.CAUSE,
        ("size limit", "sigxfsz", "file too large"),
        (
            r"[:\]\[\d] ?File size limit exceeded|^File size limit exceeded|, SIGXFSZ",
            r"(?:\[Errno 27\]|(?:write|writing|link failed)[^:]{0,200}:) File too large",
        ),
        "A file outgrew the limit on one file's size.",
        "Lift `ulimit -f`, or build on a file system that allows larger files.",
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.ERROR,
        ("error ", "error:", "too many sec", "too big"),
        (
            r"error (?:C1128|LNK1189|LNK1140)\b|: too many sections \(\d|export ordinal too large",
            r"Fatal error: can't (?:write|close) .{1,400}[Ff]ile too big|too many exported symbols",
        ),
        "An object or a DLL holds more sections or symbols than Windows' file format allows.",
        "Compile with /bigobj (MinGW: -Wa,-mbig-obj), or export fewer symbols, or split the file.",
    ),
    Rule(
        Kind.RESOURCE_LIMIT,
        Weight.ERROR,
        (" limit", "error ", "error:", "maximum log", "insufficient system"),
        (
            r"(?i:limit (?:for number of file watchers|of inotify \w{1,9}|on inotify \w{1,9}) "
            r"(?:was )?reached|inotify (?:watch|instance) limit reached)",
            r"error C\d{4}: compiler limit ?:|error LNK1318\b.{0,40}LIMIT|: Too many links$",
            r"[Ll]og exceeded limit of|exceeded the maximum log length",
            r"Insufficient system resources exist",
        ),
        "The build reached a limit of the system, of a tool or of the CI service.",
        f"Raise the limit that the line names, or make the input smaller, or {_FEWER_JOBS}.",
    ),
)

RESOURCE_RULES = (
    Rule(
        Kind.DISK_FULL,
        Weight.CAUSE,
        (" space", "quota", "error ", "errno=", " filesystem", "is full"),
        (
            r"[:\](,] ?'?[Nn]o space left on device|^No space left on device|: NoSpaceLeft\b",
            r"(?i:(?:not enough|insufficient|ran out of) (?:free )?(?:disk|storage) space)",
            r"(?i:error|failed|\d) [Nn]o space left on device|\"No space left on device\" \}",
            r"needs \d{1,9}[KMG]B (?:more space )?on the \S{1,80} filesystem",
            r"database or disk is full",
            r"Disk quota exceeded|not enough space on the disk|You don't have enough free space",
            r"error LNK1180\b|error LNK1116\b.{0,300}code 112|^ld: .{0,400}errno=28\b",
        ),
        "A disk filled up, or reached its quota.",
        f"{_FREE_SPACE} Then delete the output that was being written.",
    ),
    Rule(
        Kind.DISK_FULL,
        Weight.DAMAGE,
        ("bus error", "error ", "io failure"),
        (
            r"ld terminated with signal 7\b|unable to execute command: Bus error",
            r"IO failure on output stream\.?$",
            r"Linking .{1,400} failed: \(Bus error\)|error (?:LNK1106|LNK1201|C1085)\b",
        ),
        "A tool failed in a way that usually means a full disk, though the log does not prove it.",
        _FREE_SPACE,
        (Alternative(Kind.COMPILER_CRASH, "The tool itself crashed.", "Try another version."),),
    ),
    Rule(
        Kind.TIMEOUT,
        Weight.ERROR,
        ("timed out", "exceeded", "timeout", "longer than", "no output", "time limit", "maximum"),
        (
            r"has exceeded the maximum execution time|^The action .{0,300}has timed out",
            r"execution took longer than|ran longer than the maximum time",
            r"^Build timed out|^Timeout has been exceeded|^Cancelling nested steps due to timeout",
            r"^No output has been received in the last|exceeded the maximum time limit",
            r"DUE TO TIME LIMIT",
            r"execution time has reached the maximum|^command timed out: \d",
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
        ("code 124", "error ", "error:"),
        (r"(?:exit code|\] Error) 124\b", r"^error: .{1,300} ran out of time"),
        "A command seems to have been stopped at a time limit.",
        "Raise the limit given to `timeout`, or find the step that hung just above this line.",
    ),
)
