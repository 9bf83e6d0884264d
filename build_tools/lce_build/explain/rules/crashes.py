"""Compilers and linkers that crashed."""

from dataclasses import replace

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight

_CAUSE = "The compiler or the linker crashed, most often from a bug of its own."
_REMEDY = (
    "Run that command again alone. If it fails the same way, try another version of the tool or "
    "less optimisation for that file, and report the bug."
)
_ALTERNATIVES = (
    Alternative(
        Kind.OUT_OF_MEMORY,
        "It was short of memory, especially if it crashes in a different place each time.",
        "Build with `lce-build run -- COMMAND`. If crashes still move about, test the machine's "
        "RAM.",
    ),
    Alternative(Kind.RESOURCE_LIMIT, "It overflowed its stack.", "Raise `ulimit -s`."),
)
_TOOL = (
    r"(?:cc1(?:plus)?|clang(?:\+\+)?|g?cc|[cg]\+\+|ld(?:\.\w{1,5})?|lld|mold|rustc|nvcc|cicc|ptxas"
    r"|gfortran|f951|lto1|as"
    r"|(?i:cl|link)\.exe)"
)

CLANG_TRAP = Rule(
    Kind.COMPILER_CRASH,
    Weight.ERROR,
    ("error:",),
    (r"error: unable to execute command: Illegal instruction",),
    "Clang crashed. It stops with an illegal instruction when one of its own checks fails.",
    _REMEDY,
    (
        Alternative(
            Kind.ILLEGAL_INSTRUCTION,
            "The compiler was built for a newer CPU, if it fails even on an empty file.",
            "Install a build of it for a baseline CPU.",
        ),
    ),
)

_CRASH = Rule(
    Kind.COMPILER_CRASH,
    Weight.ERROR,
    (
        "error:",
        "error ",
        "signal",
        "fail",
        "segmentation",
        "bug report",
        "panicked",
        "sigsegv",
        "crash",
    ),
    (
        r"(?i:internal compiler error)(?:[:.,*]|$| in | \()|error (?:C1001|LNK1000)\b",
        r"(?:frontend|linker|assembler) command failed due to signal",
        r"frontend command failed with exit code (?:13[2-9]|70)\b|error in backend: ",
        r"unable to execute command: (?:Segmentation|Abort|Trace/|Floating)",
        r"^ld: Assertion failed|^Assertion failed: .{1,400} function applyFixup",
        r"^PLEASE submit a bug report to|^LLVM ERROR: ",
        r"(?:ld|lto-wrapper) terminated with signal (?:6|11)\b|: internal error(?: in |, abort)",
        r"(?:nvcc|ptxas) error {0,3}: .{1,60} died (?:due to signal|with status 0xC)",
        r"rustc interrupted by SIG|the compiler unexpectedly panicked",
        r"thread 'rustc' .{0,20}panicked",
        r"^Please submit a full bug report|^Compiler crash in \w",
        r"The bug is not reproducible, so it is",
        r"(?:ptxas|nvlink|nvcc) (?:fatal|error) {0,3}: .{0,100}(?i:internal error|segmentation)",
        r"(?:error|\]) ?:? ?(?:Segmentation fault|Aborted) signal terminated program",
        r"error #?\d{0,5}: .{0,80}(?:Segmentation violation signal|terminated by a segmentation)",
        r"error: (?:compile|emit-module) command failed due to signal (?:6|11)",
        r": internal error: .{0,99}bug",
        r"(?:ld|lto-wrapper) terminated with signal \d{1,2} \[(?:Segm|Abort|Float)",
        r"BFD .{1,80} internal error",
        r"exit successfully: `\S{0,300}rustc .*(?:SIGSEGV|SIGABRT|SIGBUS|STATUS_(?:ACCESS|STACK"
        r"|HEAP))",
        rf"\b{_TOOL}['\"]? (?:exited with code|failed with exit (?:code|status)) "
        r"(?:-11|-1073741819|-1073741571|3221225477|-6|139)\b",
        rf"\d Segmentation fault(?:: 11)? {{1,40}}(?:\(core dumped\) )?\S{{0,200}}\b{_TOOL} ",
        r"(?:Compiling|Linking) .{1,400} failed: \((?:Segmentation fault|Aborted)\)",
        r"\*\*\* \[.{1,400}\.o(?:bj)?\] (?:Segmentation fault|Error 139)",
        r"running link command: Segmentation",
    ),
    _CAUSE,
    _REMEDY,
    _ALTERNATIVES,
)

CRASH_RULES = (
    _CRASH,
    replace(
        _CRASH,
        weight=Weight.SUSPECT,
        clues=("segmentation",),
        wordings=(r"^Segmentation fault",),
        context=(r"(?m)^FAILED: (?:\[code=\d{1,4}\] )?\S{1,1000}\.o(?:bj)?$",),
    ),
)
