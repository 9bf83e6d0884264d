"""Failures at what a system allows: its paths, its C library and its CPU."""

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight

ENVIRONMENT_RULES = (
    Rule(
        Kind.PATH_TOO_LONG,
        Weight.CAUSE,
        ("too long", "error ", "error:", "longer than", "long path"),
        (
            r"[:\](] ?File ?name too long|The filename or extension is too long",
            r"file name, or both are too long|exceeds the OS max path limit",
            r"Cannot open compiler generated file: '(?:'|[^']{260})|error C1081\b",
            r"error (?:LNK1104|LNK1181|C1083)\b[^']{1,60}'[^']{260}|Filename longer than 260",
            r"does not have Windows Long Path support|(?:cannot|could not) shorten the path",
        ),
        "A path is longer than the system or a tool allows (260 characters on Windows).",
        "Build in a short folder such as C:\\b (Bazel: --output_user_root=C:/b), and turn on "
        "LongPathsEnabled and Git's core.longpaths. Elsewhere, keep each name under 256 bytes.",
    ),
    Rule(
        Kind.GLIBC_TOO_NEW,
        Weight.CAUSE,
        ("glibc", "cxxabi"),
        (
            r"(?:version [`'‘\"]|undefined (?:reference|symbol).{1,300}@)"  # noqa: RUF001
            r"(?P<version>(?:GLIBC|GLIBCXX|CXXABI)_[\w.]{1,20})",
        ),
        "A binary needs {version}, which is newer than the C or C++ library in use.",
        "Rebuild it against the oldest system that must run it (a manylinux image, or a zig "
        "target that names the glibc), or use a system that has {version}.",
    ),
    Rule(
        Kind.GLIBC_TOO_NEW,
        Weight.ERROR,
        ("__isoc23_", "__libc_single"),
        (r"undefined (?:reference to .|symbol: )(?:__isoc23_\w|__libc_single_threaded)",),
        "A library was compiled against a newer glibc than the one in use.",
        "Rebuild that library against the same glibc as the rest, or use a newer system.",
    ),
    Rule(
        Kind.GLIBC_TOO_NEW,
        Weight.CAUSE,
        ("too-recent",),
        (r"presence of too-recent versioned symbols",),
        "The wheel uses symbols that are newer than its manylinux tag allows.",
        "Rebuild it against that tag's glibc, or choose a newer tag. Repair cannot fix this.",
    ),
    Rule(
        Kind.ILLEGAL_INSTRUCTION,
        Weight.CAUSE,
        ("illegal", "signal", "sigill", "c000001d", "1073741795", "3221225501"),
        (
            r"(?:^|: |\d {1,3}|\] |\()[Ii]llegal (?:hardware )?instruction(?:$|[:)]| [ (]| signal)",
            r"Exception: Illegal|\(ILLEGAL\)|terminated with signal 4\b",
            r"(?:by|with|signal:?|4,) (?:<Signals\.)?SIGILL\b|^SIGILL: ",
            r"(?i:(?:code|exception|status|error)[ :=]{1,3}(?:0xc000001d|-1073741795|3221225501))",
        ),
        "A program ran an instruction that this CPU lacks, or a trap that its compiler planted.",
        "Rebuild it for a baseline CPU, without -march=native or global AVX flags. If it fails on "
        "the machine that built it too, look for undefined behaviour with -fsanitize=undefined.",
        (
            Alternative(
                Kind.COMPILER_CRASH,
                "If the program is a compiler, it may have hit a bug of its own.",
                "Try another version of the compiler.",
            ),
        ),
    ),
    Rule(
        Kind.ILLEGAL_INSTRUCTION,
        Weight.HINT,
        (" 132",),
        (r"(?:\] Error|\(Exit|exit (?:code|status):?) 132\b",),
        "A program exited with 132, which is how a shell reports an illegal instruction.",
        "Rebuild it for a baseline CPU, without -march=native or global AVX flags.",
    ),
)
