"""Failures that a project, or a tool that no rule knows, reports in words of its own.

These rules go by vocabulary, so they weigh little, and each offers another reading.
"""

from dataclasses import replace

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.rule import Rule, Weight
from lce_build.explain.rules import dependencies, downloads, missing_tools, old_tools, uploads

_NO_TEST = r"^(?!FAILED \S{1,400}::|.{0,80}\b(?:FAIL|ERROR): test_|.{0,200}\(\) missing \d)"
_MARKED = rf"{_NO_TEST}(?=.{{0,200}}(?:(?i:error|exception|\bfatal)\b|panicked at|\*\*\* ))"
_ERROR_CLUES = ("error:", "error ", "error]", "exception:", "fatal", "panicked", "*** ")
_ABSENCE_CLUES = ("not ", "n't ", "unable to", "missing", " requir", " need", "install ")
_ONLY_WORDS = Alternative(
    Kind.UNKNOWN,
    "The line only sounds like that, in words that lce-build does not know.",
    "Read the log around it.",
)

_CANNOT = r"(?:not|n't|unable to|failed to)"
_ABSENT = (
    rf"(?i:not (?:be |been )?(?:found|located|detected)|{_CANNOT} (?:find|locate|detect)"
    r"|\bmissing\b|(?:is|are) (?:required|needed)|(?:please|must|need to|have to) install"
    r"|(?:not|n't|be|(?:need|have|sure) .{1,80}) installed|no (?:usable|suitable)"
    r"|\bno .{1,40} (?:found|detected)|requires .{1,60} (?:library|headers))"
)
_SOFTWARE = (
    r"(?i:\b(?:install(?:ed|ation)?|librar(?:y|ies)|headers?|dependenc(?:y|ies)|pkg-?config"
    r"|executable|sdk|submodules?|development (?:files|packages?)|lib[a-z][\w+-]{1,30}"
    r"|\w{1,30}[-_](?:dev|devel|config))\b(?![/\\])|\b(?:in|on) (?:your |the )?\$?PATH\b"
    r"|\w\.(?:h|hpp|pc)\b(?!:\d))"
)
_NOT_SOFTWARE = (
    r"(?!(?i:file|module|key|page|tag|ref|branch|target|command|path|directory|symbol|object|test"
    r"|user|name|value|version|data|element|item|resource|release|it|this|any|an?|the|404)s?\b)"
)
_VERSION = r"\(?[>=v ]{0,4}\d[\w.]{0,9}\+?\)?"
_NAME = rf"{_NOT_SOFTWARE}[`'\"]?[A-Za-z][\w+-]{{1,30}}[`'\"]?(?: {_VERSION})?"
_END = r"(?:[.!,](?: |$)|$)"
_TOOL = (
    r"(?<![\w./\\-])(?i:(?:C|C\+\+|CXX|Fortran|Rust|CUDA) (?:compiler|toolchain|toolkit)|gcc|g\+\+"
    r"|gfortran|clang(?:\+\+)?|cl\.exe|nvcc|cmake(?! Error)|ninja|msbuild|cargo|rustc|[ny]asm|bazel"
    r"|visual studio|xcode|android ndk)[`'\"]?(?![\w/\\-]|\.\w)"
)
_FAILED = r"(?:fail(?:ed|ure)|error|denied|refused|rejected|forbidden|unauthori[sz]ed|timed out)"


def _failure_to(verbs: str) -> str:
    """Returns a pattern for a failure to do one of `verbs`, outside paths and tests' names."""
    verb = rf"(?<![\w/\\.`'-])(?:{verbs})(?:ing)?(?![\w/\\`'(-]|\.\w)"
    return (
        rf"{_NO_TEST}(?!.{{0,300}}(?i:\bcache\b|coverage|codecov|telemetry)).{{0,200}}"
        rf"(?i:(?:{_CANNOT}|fail(?:ed|ure)|error|problem)"
        rf"(?: (?:occurred|while|when|during|on|in|trying|to|the)){{0,3}} {verb}"
        rf"|{verb}(?: \S{{1,300}}){{0,4}} (?:has |was )?{_FAILED}\b)"
    )


def _marked_or_not(
    kind: Kind, clues: tuple[str, ...], wordings: tuple[str, ...], cause: str, remedy: str
) -> tuple[Rule, Rule]:
    """Returns a rule for a line marked as an error, and a lighter one for an unmarked line."""
    either = f"(?:{'|'.join(wordings)})"
    marked = Rule(
        kind, Weight.SUSPECT, _ERROR_CLUES, (_MARKED + either,), cause, remedy, (_ONLY_WORDS,)
    )
    return marked, replace(marked, weight=Weight.REMARK, clues=clues, wordings=(_NO_TEST + either,))


_OLD_TOOL, _OLD_TOOL_REMARK = _marked_or_not(
    Kind.TOOLCHAIN_TOO_OLD,
    (" requir", " need", "too old", "at least", " or ", "upgrade"),
    (rf"(?!.{{0,200}}\(missing: ).{{0,200}}(?:{old_tools.NEEDS_NEWER}|{old_tools.NEWER_PYTHON})",),
    "The project says that a compiler, an interpreter or a build program is too old.",
    old_tools.UPGRADE,
)
_NO_TOOL, _NO_TOOL_REMARK = _marked_or_not(
    Kind.TOOLCHAIN_MISSING,
    _ABSENCE_CLUES,
    (
        rf".{{0,200}}(?i:{_CANNOT} (?:find|locate|detect)|\bno|please install)"
        rf"(?: (?:an?|any|the|valid|working|suitable|usable|program|executable)){{0,3}} .?{_TOOL}",
        rf".{{0,200}}{_TOOL}(?: \w{{1,12}}){{0,2}} "
        r"(?:not (?:be )?(?:found|installed)|is required|must be installed)",
    ),
    "The project says that a compiler or a build program is missing.",
    missing_tools.INSTALL,
)
_NO_DEPENDENCY, _NO_DEPENDENCY_REMARK = _marked_or_not(
    Kind.DEPENDENCY_MISSING,
    _ABSENCE_CLUES,
    (
        # Scripts say such things of their own files too, so the message must name software.
        rf"(?=.{{0,300}}{_SOFTWARE}).{{0,300}}{_ABSENT}",
        rf"(?:.{{0,200}}: |\*\*\* )?(?i:(?:could ?|can ?|did )?{_CANNOT} (?:find"
        rf"|locate)) {_NAME}{_END}",
        rf"(?:.{{0,200}}: |\*\*\* )?{_NAME} (?:(?:was |is )?not found{_END}"
        r"|(?:or \w{5,7} )?is required to (?:build|compile|install))",
    ),
    "The project says that something it needs is missing.",
    dependencies.INSTALL,
)

FREE_TEXT_RULES = (
    _OLD_TOOL,
    _NO_TOOL,
    Rule(
        Kind.DEPENDENCY_MISSING,
        Weight.SUSPECT,
        ("error:", "error ", "not "),
        (
            r"(?:^configure: error|^CMake Error|ERROR: Problem encountered): "
            r"(?!.{0,40}(?:include could|[Ss]ource|[Ff]ile |Cannot find source|target|directory))"
            rf".{{0,200}}(?:{_ABSENT}|(?i:\b(?:requires|needs?)\b.{{0,60}}\d\.\d|too old))",
            r"(?:header files|headers|library|libraries) (?:is|are) not installed",
        ),
        "The project's configuration says that something it needs is missing.",
        dependencies.INSTALL,
        (
            Alternative(
                Kind.UNKNOWN,
                "It is installed, but the test for it failed for another reason.",
                "Read config.log, CMakeConfigureLog.yaml or meson-log.txt.",
            ),
        ),
    ),
    Rule(
        Kind.CHECKSUM_MISMATCH,
        Weight.HINT,
        ("not match", "n't match", "mismatch", "fail"),
        (
            rf"{_NO_TEST}.{{0,200}}(?i:(?<![\w/.-])(?:hash(?:es)?|checksums?|(?:sha-?\d{{1,3}}|md5)"
            r"(?:sum)?)\b(?: .{0,200}(?:not|n't) match| mismatch| (?:check|validation) failed))",
        ),
        "The line says that a file does not have the checksum that it should.",
        downloads.CHECKSUM_REMEDY,
        (_ONLY_WORDS,),
    ),
    Rule(
        Kind.UPLOAD_REFUSED,
        Weight.HINT,
        ("upload", "publish", "push"),
        (_failure_to("upload|publish|push"),),
        "The line says that an upload failed.",
        uploads.REMEDY,
        (_ONLY_WORDS,),
    ),
    Rule(
        Kind.DOWNLOAD_FAILED,
        Weight.HINT,
        ("download", "fetch", "clon", "pull", "retriev"),
        (
            _failure_to("download|clone|cloning"),
            rf"^(?=.{{0,400}}(?:https?://|image|package)){_failure_to('fetch|pull|retrieve?')}",
        ),
        "The line says that a download failed.",
        downloads.REMEDY,
        (_ONLY_WORDS,),
    ),
    _NO_DEPENDENCY,
)

REMARK_RULES = (_OLD_TOOL_REMARK, _NO_TOOL_REMARK, _NO_DEPENDENCY_REMARK)
