"""Failures of the tools, the downloads, or the machine that runs the result."""

from lce_build.explain.explanation import Kind
from lce_build.explain.rule import Rule, Weight

_TOOL = (
    r"(?<![\w.+-])(?:[\w.-]{1,40}-)?(?:gcc|g\+\+|cc|c\+\+|clang(?:\+\+|-cl)?|cc1(?:plus)?|cl|link|as"
    r"|ld(?:\.\w{1,5})?|lld|ar|ranlib|[cgn]?make|ninja|bazel(?:isk)?|zig|nvcc|gfortran|ccache|nasm"
    r"|msbuild)(?:-[\d.]{1,8})?(?:\.exe)?"
)
_INSTALL = "Install it or put it on PATH, then check with `lce-build doctor`."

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
        Kind.PATH_TOO_LONG,
        Weight.ERROR,
        ("too long",),
        (r": Argument list too long|^The (?:command|input) line is too long",),
        "The paths on one command line add up to more than the system allows.",
        "Use a shorter build folder, or response files (-DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON).",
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
    ),
    Rule(
        Kind.ILLEGAL_INSTRUCTION,
        Weight.HINT,
        (" 132",),
        (r"(?:\] Error|\(Exit|exit (?:code|status):?) 132\b",),
        "A program exited with 132, which is how a shell reports an illegal instruction.",
        "Rebuild it for a baseline CPU, without -march=native or global AVX flags.",
    ),
    Rule(
        Kind.CHECKSUM_MISMATCH,
        Weight.CAUSE,
        ("checksum", "not match", "mismatch", "error:"),
        (
            r"Checksum was \S{1,200} but wanted|computed checksums? did NOT match",
            r"DO NOT MATCH THE HASHES|^does not match expected value|file had an unexpected hash",
            r"(?i:(?:^|: |DOWNLOAD )(?:checksum|hash(?: sum)?|sha-?256|digest) mismatch)",
        ),
        "A download does not have the checksum that was pinned for it.",
        "Delete the cached copy and try again. If it recurs, find out why the bytes changed (a "
        "proxy, a regenerated archive, tampering) before you change the pin.",
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.CAUSE,
        ("visual ", "vcvarsall"),
        (
            r"(?i:(?:cannot|unable to) find vcvarsall)|Microsoft Visual C\+\+ .{1,20} is required",
            r"could not find (?:any|specified) instance of Visual Studio",
            r"couldn't find a valid Visual C\+\+|error MSB80(?:20|36)\b",
        ),
        "Visual Studio's C++ tools are not installed, or were not detected.",
        "Install the workload 'Desktop development with C++'. If it is there, build in a developer "
        "prompt, or set BAZEL_VC and update Bazel. `lce-build doctor` checks the compiler.",
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.CAUSE,
        ("error:",),
        (r"invalid active developer path|xcrun: error: (?:unable to find|SDK )",),
        "Apple's developer tools, or their SDK, are missing.",
        "Run `xcode-select --install`, or choose an installed Xcode with `xcode-select --switch`.",
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.ERROR,
        (
            " compiler",
            "_compiler",
            "not found",
            "error:",
            "error ",
            " toolchain",
            "cannot find",
            "simple test program",
        ),
        (
            r"^No CMAKE_\w{1,12}_COMPILER could be found|CMAKE_\w{1,12}_COMPILER not set",
            r"^is not a full path (?:and was not found|to an existing compiler)",
            r"Could not find (?:the )?compiler (?:set|specified) in|unable to find a build program",
            r"Cannot find gcc or CC|No matching toolchains found|Unable to find a CC toolchain",
            r"no acceptable C compiler found|Unknown compiler\(s\)|error MSB80(?:03|20|36)\b",
            r"^is not able to compile a simple test program",
            r"cannot find 'ld'|invalid linker name|linker `[^`]{1,100}` not found",
            r"(?:cannot execute|error trying to exec) .(?:cc1|as|ld|lto1)\w{0,8}.: ",
            r"cannot find (?:S?crt[1i]\.o|-lstdc\+\+|-lgcc)",
            r"unable to execute command: (?:Executable .{1,100} doesn't exist|program not exec)",
        ),
        "The compiler, the linker or the build program is missing or does not work.",
        "Install it, or name it with CC and CXX or a toolchain file, and configure again in an "
        "empty build folder. `lce-build doctor` tries each toolchain.",
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.HINT,
        ("not found", "no such file", "not recognized"),
        (
            rf"(?P<tool>{_TOOL})(?:['\"]?: (?:[Cc]ommand )?not found|' is not recognized"
            r"|(?:['\"]|' failed|\", \.\.\.\)\")?: No such file)",
        ),
        "The program {tool} was not found.",
        _INSTALL,
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.HINT,
        (" 127", "createprocess", "no such file", "not found"),
        (
            r"(?:\] Error|\(Exit|exit code) 127\b|CreateProcess failed: The system cannot find",
            rf"(?:No such file or directory: '|command not found: ){_TOOL}(?:'|$)",
        ),
        "A program that the build runs was not found.",
        f"Its name is on this line or just above. {_INSTALL}",
    ),
)
