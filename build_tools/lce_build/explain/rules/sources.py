"""Failures in the sources and the objects."""

from dataclasses import replace

from lce_build.explain.explanation import Kind
from lce_build.explain.rule import Rule, Weight

SOURCE_ERROR = Rule(
    Kind.COMPILE_ERROR,
    Weight.ERROR,
    ("error:", "error ", "error["),
    (
        r"[^\s:]:\d{1,7}(?::\d{1,5})?: (?:fatal )?error\b",
        # MSBuild reports its own errors in the same form.
        r"(?<!\.targets)(?<!\.props)(?<!proj)\(\d{1,7}(?:,\d{1,5})?\) ?: (?:fatal )?error\b",
        r"\berror (?:CS?|D)\d{4} ?:|\.[sS]:\d{1,7}: Error: ",
        r"^error\[E\d{4}\]: |^Error compiling Cython file",
        r"(?:cc|\+\+|clang|cc1|cc1plus)(?:-[\d.]{1,8})?(?:\.exe)?: (?:fatal )?error: "
        r"(?:unrecognized|unknown|unsupported|invalid|no such file|no input|bad value)",
    ),
    "The compiler rejected the source or its options.",
    "Fix this error first, since later ones often follow from it. Retrying will not help.",
)

SPLIT_SOURCE_ERROR = replace(
    SOURCE_ERROR,
    wordings=(r"^(?:error|Error|Fatal Error): (?!could not compile|aborting due)",),
    context=(
        r"(?m)^error: .{1,400}\n--> \S{1,400}\.rs:\d|^\S{1,400}\.[fF](?:9[05]|0[38])?:\d{1,7}[:.]",
    ),
)
"""A source error whose place is on a line of its own, as from rustc and gfortran."""

DAMAGED_OBJECT = Rule(
    Kind.TRUNCATED_OBJECT,
    Weight.DAMAGE,
    ("not recognized", "truncated", "too short", "error:", "error ", "ld: ", "malformed"),
    (
        r"(?i:: file truncated)|: file too short|: malformed archive|truncated or malformed",
        r"\.(?:o|obj|a)\)?: file not recognized: [Ff]ile format not recognized",
        r"\.(?:o|obj|a)\)?: (?:file is empty|unknown file type)|internal error in find_view",
        r"\.o:1:1: invalid character",  # gold takes an object of zeros for a linker script.
        r"section (?:header )?table goes past the end|attempt to map \d{1,20} bytes at offset",
        r"^ld: .{0,400}file (?:is empty|(?:is )?too small)|error LNK11(?:07|27|36|43)\b",
    ),
    "An object or a library is cut short or damaged, most often by an interrupted build.",
    "Delete that file, or clean the build folder if none is named, and build again. If it "
    "comes back, clear the compiler cache, and check that it was built for this target.",
)

LINK_ERROR = Rule(
    Kind.COMPILE_ERROR,
    Weight.ERROR,
    ("undefined ", "multiple def", "duplicate sym", "error ", "error:", "ld: "),
    (
        r": undefined reference to|error: (?:undefined|duplicate) symbol|: multiple definition",
        r"^Undefined symbols for arch|^ld: (?:Undefined symbols|\d{1,6} duplicate symbol)",
        r"error LNK(?:2\d{3}|1104|1112|1120|1169|1181)\b|relocation truncated to fit",
        r"relocation .{1,400} recompile with -fPI[CE]|^ld: symbol\(s\) not found",
    ),
    "The linker found a symbol missing or duplicated, or a file unusable.",
    "Check the target's sources and libraries, and their order. Retrying will not help.",
)
