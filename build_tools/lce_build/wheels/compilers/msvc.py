"""Translates MSVC's options for Clang and LLD, since a setup.py that sees Windows assumes MSVC.

An option that has no row here is refused.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from lce_build.wheels.compilers.common import refuse


class Row(NamedTuple):
    pattern: str
    """Matches the option without its leading slash or dash."""
    words: Sequence[str]
    """What replaces it, as templates of the match."""
    why: str = ""
    """Why it is safe to leave out, if there are no words."""


SEMANTICS = (
    "-fno-strict-aliasing",
    "-fno-strict-overflow",
    "-fno-delete-null-pointer-checks",
    "-ffp-contract=off",
    "-mlong-double-64",
    "-mms-bitfields",
    "-fms-volatile",
    "-fcommon",
    # Otherwise __declspec(thread), __declspec(align) and #pragma comment would be ignored.
    "-fms-extensions",
    "-D_M_X64=100",
    "-D_M_AMD64=100",
    # MSVC lets any code call _xgetbv. Clang never emits it unasked.
    "-mxsave",
)
"""The flags that make Clang read a program as MSVC does."""

COMPILER_OPTIONS = (
    Row(r"([cE])", [r"-\1"]),
    Row(r"D(\w+)[=#](.*)", [r"-D\1=\2"]),
    Row(r"([DU]\w*|D\w+\(.*\)=.*)", [r"-\1"]),
    Row(r"I(?![A-Za-z]{2,}:)(.*)", [r"-I\1"]),
    Row(r"external:I(.*)", [r"-isystem\1"]),
    Row(r"FI(.*)", [r"-include\1"]),
    Row(r"TC", ["-xc"]),
    Row(r"TP", ["-xc++"]),
    Row(r"clang:(.+)", [r"\1"]),
    # MSVC's library hides nothing in a standard mode, and MinGW's would.
    Row(r"std:c((?:\+\+)?\d\d)", [r"-std=gnu\1"]),
    Row(r"std:c((?:\+\+)?)(?:latest|23preview)", [r"-std=gnu\g<1>23"]),
    Row(r"O[2x](?:b[123]|[ity])*", ["-O2"]),
    Row(r"O[1s]", ["-Os"]),
    Row(r"Od", ["-O0"]),
    Row(r"J", ["-funsigned-char"]),
    Row(r"Zp", ["-fpack-struct=1"]),
    Row(r"Zp(1|2|4|8|16)", [r"-fpack-struct=\1"]),
    Row(r"volatile:iso", ["-fno-ms-volatile"]),
    Row(r"fp:strict", ["-frounding-math", "-ffp-exception-behavior=strict"]),
    Row(r"fp:contract", ["-ffp-contract=on"]),
    Row(r"arch:SSE4\.2", ["-msse4.2"]),
    Row(r"arch:AVX", ["-mavx"]),
    Row(r"arch:AVX2", ["-march=x86-64-v3"]),
    Row(r"arch:AVX512", ["-march=x86-64-v4"]),
    Row(r"openmp(?::llvm|:experimental)?", ["-fopenmp", "-Xclang", "--dependent-lib=libomp"]),
    Row(r"fp:fast", [], "It permits other roundings and demands none. NaN stays NaN."),
    Row(r"GR-", [], "Type information that nothing reads changes nothing."),
    Row(r"M[DT]", [], "Either way the code is the UCRT's, and no redistributable is needed."),
    Row(
        r"EH(?:sc?|cs)|GR|G[drz]|fp:precise|arch:SSE2?|volatile:ms|utf-8|bigobj|openmp-"
        r"|(?:source|execution)-charset:utf-8|experimental:(?:c11atomics|preprocessor)"
        r"|Zc:(?:__cplusplus|__STDC__|preprocessor|wchar_t|forScope|inline|rvalueCast|lambda"
        r"|throwingNew|strictStrings|externConstexpr|referenceBinding|ternary|threadSafeInit)",
        [],
        "Clang does that unasked.",
    ),
    Row(
        r"W[0-4X]-?|Wall|w|w[deo1-4]\d+|external:(?:W\d|anglebrackets)|permissive-?|nologo|FC"
        r"|diagnostics:\w+|analyze-?|Zc:twoPhase-?|validate-charset-?",
        [],
        "It decides only what is reported or rejected.",
    ),
    Row(
        r"O(?:b[0-3]|[ity]-?)|G[FLwy]-?|Qpar-?|favor:\w+|d2FH4-?|MP\d*|FS|Zm\d+|Gm-",
        [],
        "It changes only the size or speed of the code, or of the build.",
    ),
    Row(r"Z[iI7o]", [], "Debug information goes to a .pdb file, which a wheel lacks."),
    Row(r"GS-?|sdl-?|guard:cf-?", [], "These checks never fire in a correct program."),
)
_RUNTIMES = r"(?:lib)?(?:ucrt|vcruntime|cmt|msvcrt|msvcprt|cpmt|oldnames|legacy_stdio_definitions)"
LINKER_OPTIONS = (
    Row(r"LIBPATH:(.+)", [r"-L\1"]),
    Row(r"DEF:(.+)", [r"-Xlink=-def:\1"]),
    Row(r"IMPLIB:(.+)", [r"--out-implib=\1"]),
    Row(r"WHOLEARCHIVE:(.+?)(?:\.lib)?", ["--whole-archive", r"\1.lib", "--no-whole-archive"]),
    Row(r"DEFAULTLIB:(.+?)(?:\.lib)?", [r"\1.lib"]),
    Row(
        r"((?:EXPORT|INCLUDE|ALTERNATENAME|DELAYLOAD|STACK|HEAP|BASE|SUBSYSTEM|VERSION|SECTION"
        r"|MERGE|OPT):.+|FORCE:MULTIPLE|(?:DYNAMICBASE|NXCOMPAT|HIGHENTROPYVA)(?::NO)?)",
        [r"-Xlink=-\1"],
    ),
    Row(rf"NODEFAULTLIB:{_RUNTIMES}d?(?:\.lib)?", [], "MSVC's own runtimes are never linked."),
    Row(r"DLL|MACHINE:(?:X64|AMD64)|LARGEADDRESSAWARE|BREPRO", [], "LLD does that unasked."),
    Row(r"NOLOGO|IGNORE:[\d,]+|WX(?::NO)?", [], "It decides only what is reported."),
    Row(
        r"LTCG(?::\w+)?|INCREMENTAL(?::NO)?",
        [],
        "It changes only the size or speed of the code, or of the build.",
    ),
    Row(
        r"DEBUG(?::\w+)?|PDB:.+", [], "Debug information goes to a .pdb file, which a wheel lacks."
    ),
    Row(
        r"MANIFEST(?::NO|:EMBED(?:,ID=\d)?)?|MANIFESTUAC:NO",
        [],
        "With no further input, the manifest asks for nothing.",
    ),
)
# MSVC takes a dash for a slash. These are spellings that GCC's dialect has no use for.
_WITH_A_DASH = re.compile(
    r"-(?![DUIlL][^:]*[/=]|W[alp],|l:)[A-Za-z]+:.*"
    r"|-(openmp-?|EH\w+|utf-8|bigobj|FI.+|T[CP]|J|Z\w+|G[A-Za-z]-?|O[xdbity]\w*-?)"
)


def is_option(word: str) -> bool:
    """Tells whether a word is in MSVC's syntax, and not a path or an option of Clang."""
    if word.startswith("/"):
        return not os.path.exists("/" + word.split("/")[1])
    return bool(_WITH_A_DASH.fullmatch(word))


def for_compiler(option: str) -> list[str]:
    """Returns Clang's words for an option. One of the linker's is passed on to it."""
    if _translated(option, LINKER_OPTIONS, re.IGNORECASE) is not None:
        return ["-Xlinker", option]
    words = _translated(option, COMPILER_OPTIONS)
    return _refuse(option) if words is None else words


def for_linker(option: str) -> list[str]:
    """Returns LLD's words for an option."""
    words = _translated(option, LINKER_OPTIONS, re.IGNORECASE)
    return _refuse(option) if words is None else words


def is_own_runtime(library: str) -> bool:
    """Tells whether a library's name is one of MSVC's runtimes, whose part ours play."""
    return bool(re.fullmatch(rf"{_RUNTIMES}|delayimp", library, re.IGNORECASE))


def _translated(option: str, rows: Sequence[Row], flags: int = 0) -> list[str] | None:
    is_macro = re.match(r".D\w+[=#(]", option)
    text = option[1:] if is_macro else option[1:].replace("\\", "/").replace('"', "")
    for row in rows:
        if match := re.fullmatch(row.pattern, text, flags):
            return [match.expand(word) for word in row.words]
    return None


def _refuse(option: str) -> list[str]:
    refuse(f"it needs MSVC: only that compiler has the option {option}.")
