"""Failures for want of a compiler, a linker or a build program."""

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight
from lce_build.explain.rules.dependencies import MISSING_HEADER, NOT_THERE

_TOOL = (
    r"(?<![\w.+-])(?:[\w.-]{1,40}-)?"
    r"(?:gcc|g\+\+|cc|c\+\+|clang(?:\+\+|-cl)?|cc1(?:plus)?|cl|link|as"
    r"|ld(?:\.\w{1,5})?|lld|ar|ranlib|[cgn]?make|ninja|bazel(?:isk)?|zig|nvcc|gfortran|ccache|nasm"
    r"|msbuild|meson|cargo|rustc)(?:-[\d.]{1,8})?(?:\.exe)?"
)
_STANDARD_HEADERS = (
    r"(?:std(?:io|lib|def|int|arg)|assert|limits|string|math|errno|wchar|ctype|io|basetsd|windows"
    r"|corecrt|crtdefs|sys/(?:types|cdefs)|gnu/stubs-32|bits/(?:libc-header-start|c\+\+config))\.h"
    r"|c(?:std(?:io|lib|def|int)|assert|math|string)|iostream|string|vector|algorithm|memory"
)
INSTALL = "Install it or put it on PATH, then check with `lce-build doctor`."

MISSING_TOOL_RULES = (
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.CAUSE,
        ("visual ", "vcvarsall"),
        (
            r"(?i:(?:cannot|unable to) find vcvarsall)|Microsoft Visual C\+\+ .{1,20} is required",
            r"could not find (?:any|specified) instance of Visual Studio",
            r"couldn't find a valid Visual C\+\+|error MSB80(?:20|36)\b",
            r"Could not find any Visual Studio installation",
            r"Unable to find a (?:valid|compatible) Visual",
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
            "error:",
            "error ",
            " toolchain",
            "simple test program",
            "error[",
            "not ",
            "unable to",
            "find nvcc",
            "no cuda",
            "no xcode",
            "no developer",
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
            r"C(?:\+\+)? compiler cannot create executables",
            r"ERROR: Compiler .{1,200} can ?not compile|No CUDA toolset found|^not found: make",
            r"No (?:Xcode or CLT version|developer tools were) (?:detected|found)",
            r"^Running '?nmake'? .{0,40}failed with|toolchain '.{1,100}' is not installed",
            r"^Error running link command: [Nn]o such file",
            r"can't find Rust compiler|Rust package manager, is not installed",
            r"tool .{1,60} installed\?",
            r"can't find crate for `(?:std|core)`|rustup could not choose a version",
            r"^(?:Failed to find nvcc|Could not find nvcc)",
            r"CUDA_HOME environment variable is not set",
            r"CMake must be installed to build|ERROR: Could not detect Ninja",
            rf"{MISSING_HEADER}(?:{_STANDARD_HEADERS}){NOT_THERE}",
        ),
        "The compiler, the linker or the build program is missing or does not work.",
        "Install it, or name it with CC and CXX or a toolchain file, and configure again in an "
        "empty build folder. `lce-build doctor` tries each toolchain.",
    ),
    Rule(
        Kind.TOOLCHAIN_MISSING,
        Weight.SUSPECT,
        ("exec format",),
        (r"""(?:^|[:\]] |caused ")[Ee]xec format error""",),
        "A program or a container is for another CPU, and no emulator is set up to run it.",
        "Register QEMU with binfmt_misc (on GitHub: docker/setup-qemu-action), or use a machine "
        "with that CPU. In a cross build, compile the build's own tools for this machine.",
        (
            Alternative(
                Kind.UNKNOWN,
                "The file is a script without a #! line, or is damaged.",
                "Ask `file` what it is.",
            ),
        ),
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
        INSTALL,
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
        f"Its name is on this line or just above. {INSTALL}",
    ),
)
