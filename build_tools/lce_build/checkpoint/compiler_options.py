"""The options with which a compiler reads only what it reports, and writes only its object."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from lce_build.checkpoint.accesses import Unsavable

_TAKES_A_VALUE = {
    *("-o", "-x", "-MF", "-MT", "-MQ", "-D", "-U", "-I", "-F", "-include", "-imacros", "-isystem"),
    *("-iquote", "-idirafter", "-iframework", "-isysroot", "--sysroot", "-target", "-arch"),
    *("--param", "/D", "/U", "/I", "/FI", "/external:I", "-external:I", "-imsvc"),
}
_CODE_GENERATION = """
    PIC PIE pic pie plt common exceptions non-call-exceptions rtti openmp openmp-simd wrapv trapv
    visibility visibility-inlines-hidden function-sections data-sections omit-frame-pointer
    asynchronous-unwind-tables unwind-tables stack-protector stack-protector-strong
    stack-protector-all stack-clash-protection cf-protection strict-aliasing strict-overflow
    strict-enums strict-flex-arrays signed-char unsigned-char short-enums short-wchar char8_t
    fast-math finite-math-only unsafe-math-optimizations math-errno rounding-math trapping-math
    fp-contract fp-model float-store excess-precision unroll-loops tree-vectorize vectorize
    vect-cost-model inline-functions inline-limit builtin freestanding permissive ms-extensions
    ms-compatibility ms-compatibility-version declspec coroutines concepts sized-deallocation
    aligned-new template-depth template-backtrace-limit constexpr-depth constexpr-steps
    constexpr-ops-limit bracket-depth diagnostics-color diagnostics-show-option color-diagnostics
    ansi-escape-codes message-length max-errors error-limit input-charset exec-charset random-seed
    trivial-auto-var-init zero-init-padding-bits merge-all-constants tls-model
    semantic-interposition objc-arc blocks visibility-global-new-delete
"""
# With these, a path reaches the object only through the preprocessor.
_MOVABLE = {
    False: re.compile(
        r"-(c|pipe|pthread|dynamic|w|ansi|pedantic.*|nostdinc.*|O\w*|std=.*|stdlib=.*|g0)"
        r"|-M(M?D|P|[FTQ].+)"
        r"|-W(?![alp],).*|-Wa,(-mbig-obj|--noexecstack)|-Wp,-[DU][^,]*|-m(?!llvm).*|-x(c|c\+\+)?"
        r"|-([oDUIF]|isystem|iquote|idirafter).*|--(sysroot|target|param)=.*|-fno-.*"
        rf"|-f({'|'.join(_CODE_GENERATION.split())})(=.*)?"
    ),
    True: re.compile(
        r"--(driver-mode=cl|target=.*)?|-(m(?!llvm).*|imsvc.*)"
        r"|[-/](c|nologo|bigobj|utf-8|permissive-?|sdl-?|showIncludes|Brepro|J|FS|MP\d*|T[CP]"
        r"|M[DT]d?|([DUIOWw]|F[Iod]|EH|Zp|RTC|openmp).*|G[ARSFTdrsvwyz]\d*-?|Gm-"
        r"|(Zc|std|fp|arch|guard|volatile|external|diagnostics|errorReport|\w+-charset):.*)"
    ),
}
_DEBUG = re.compile(r"-g([123]|gdb\d?|dwarf(-\d)?|line-tables-only|codeview)?|[-/]Z7")
_FIXED = re.compile(r"-f(lto|fat-lto-objects|sanitize)(=.*)?|-gz(=.*)?|[-/](GL|FC|Y[cu].*|Fp.+)")
# What CMake passes for Windows. -gcodeview only chooses the format for -g.
_FOR_CLANGS_FRONT_END = re.compile(
    r"--dependent-lib=\w+|-flto-visibility-public-std|-gcodeview|-object-file-name=\w+"
)
_PREFIX_MAP = re.compile(r"-f(file|debug|macro)-prefix-map=(.*)=(.*)")


@dataclass
class Options:
    """What a plain compile's options say of the paths that its object may hold."""

    has_debug_data: bool = False
    fixed_by: str = ""
    """An option with which it holds them in a form that cannot be checked."""
    prefix_maps: list[tuple[str, ...]] = field(default_factory=list)
    """The kind, the old text and the new text of each."""
    precompiled_header: str = ""
    """MSVC's, which it reads or makes."""
    makes_that_header: bool = False


def read(arguments: Iterable[str], *, is_msvc: bool) -> Options:
    """Reads the arguments but the source. Raises Unsavable at one whose effect is not known."""
    options, words, uses_a_header = Options(), iter(arguments), False
    for word in words:
        if word in _TAKES_A_VALUE:
            value = next(words, "")
            if word == "-x" and value.endswith(("-header", "-module", "-output")):
                raise Unsavable(f"its compiler does not report what -x {value} does")
        elif word == "-Xclang":
            if not _FOR_CLANGS_FRONT_END.fullmatch(value := next(words, "")):
                raise Unsavable(f"its compiler does not report what -Xclang {value} does")
        elif prefix_map := _PREFIX_MAP.fullmatch(word):
            options.prefix_maps.append(prefix_map.groups())
        elif _DEBUG.fullmatch(word):
            options.has_debug_data = True
        elif _FIXED.fullmatch(word):
            options.fixed_by = word
            options.makes_that_header |= word[1:3] == "Yc"
            uses_a_header |= word[1] == "Y"
            if word[1:3] == "Fp":
                options.precompiled_header = word[3:]
        elif word[1:] in ("Zi", "ZI"):
            raise Unsavable("/Zi writes to a PDB that other jobs share; use /Z7")
        elif not _MOVABLE[is_msvc].fullmatch(word):
            raise Unsavable(f"its compiler does not report what {word} does")
    if uses_a_header != bool(options.precompiled_header):
        raise Unsavable("it does not name its precompiled header with /Fp")
    return options
