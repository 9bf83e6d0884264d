"""Says why a wheel could not be built, from its log."""

import re
from pathlib import Path

from lce_build.explain.explanation import Kind
from lce_build.explain.log_file import explain_file
from lce_build.system.disks import disk_error
from lce_build.wheels.compilers.common import REFUSAL
from lce_build.wheels.toolchain import Toolchain

RUNS_ITS_OWN_CODE = "it needs to run what it has just compiled, which is for another machine."
_ERROR = re.compile(rf"(?m)^(?:{REFUSAL}.*|\S+: (?:fatal )?error: .*)")
_APPLE_HEADER = r"'(?:(?:Core[A-Z]\w+|[A-Z]\w+Kit|Foundation|Security|Accelerate|Cocoa|Carbon|Metal"
_APPLE_HEADER += r"|SystemConfiguration|ApplicationServices|OpenGL|OpenCL)/\w+\.h)' file not found"
_REASONS = {
    rf"^{REFUSAL}(.*)": r"\1",
    rf"({_APPLE_HEADER})": r"it needs an Apple framework, which only a Mac has: \1",
    r"(Microsoft Visual C\+\+.* is required|vcvarsall|vswhere|No module named '(winreg|msvcrt)'"
    r"|Generator\s+(Visual Studio|NMake)|named generator Visual Studio)": r"it needs MSVC: \1",
    r"Exec format error|cannot run C\+* compiled programs|Can not run test applications"
    r"|cannot execute binary file|exe_wrapper is needed": RUNS_ITS_OWN_CODE,
    r"'([^']+\.h\w*)' file not found": r"it needs \1, which the target lacks. See `libraries`.",
    r"fatal error: (?:\./)?(\S+\.h\w*): No such file": (
        r"it needs \1, which the target lacks. See `libraries`."
    ),
    r"ld: cannot find -l([^:\s]+)": r"it needs the library \1. See `libraries`.",
    r"^(\S+: error: (?:call to undeclared|implicit declaration of) function .\w+.)": (
        r"\1. MSVC and older compilers allow that. To do the same, add "
        r"-Wno-error=implicit-function-declaration to CFLAGS in `environment`."
    ),
    r"(?:unable to find library|library not found for) -l(\S+)": (
        r"it needs the library \1. See `libraries`."
    ),
}
# These go first, where both match at one place.
_REASONS_BY_SYSTEM = {
    "macos": {
        r"'((?:sys|net|netinet6?|mach|mach-o|libkern|os|bsm)/[^']+)' file not found": (
            r"it needs \1 from Apple's SDK, which only a Mac has."
        ),
    },
    "windows": {
        r"^(\S+: error: .*)\n(?: .*\n)*.*/any-windows-any/\S+ note: previous de": (
            r"it needs MSVC, as its code conflicts with MinGW's headers: \1"
        ),
    },
}
_MOST_LOG_BYTES = 4 << 20


def reason_in(log: Path, toolchain: Toolchain) -> str:
    """Returns the last cause of failure in the log, since a build may try several things first."""
    text = _text_of(log, toolchain)
    explanation = explain_file(log)
    if explanation.kind is Kind.DISK_FULL and (error := disk_error(explanation.line or "")):
        return str(error)
    if explanation.kind in (Kind.OUT_OF_MEMORY, Kind.DISK_FULL):
        return f"{explanation.cause} {explanation.remedy}"
    reasons = _REASONS_BY_SYSTEM.get(toolchain.build.platform.system, {}) | _REASONS
    found = [
        (match.start(), match.expand(reason))
        for pattern, reason in reasons.items()
        for match in re.finditer(pattern, text, re.MULTILINE)
    ]
    errors = list(_ERROR.finditer(text))
    last_error = next((error for error in reversed(errors) if re.match(r"\S+:\d+", error[0])), None)
    start, reason = max(found, key=lambda pair: pair[0], default=(0, ""))
    if reason and (not last_error or start >= last_error.start()):
        return reason
    said = re.findall(r"(?m)^(?:\w+(?:Error|Exception)|error|ERROR|.*: ERROR): .*", text)
    return (last_error and last_error[0]) or explanation.line or (said or ["see its log."])[-1]


def tolerated_error(log: Path, toolchain: Toolchain) -> str | None:
    """Returns a compile error, refusal or lost module that the build went on after, if any."""
    text = _text_of(log, toolchain)
    errors = (match[0] for match in _ERROR.finditer(text))
    own = (error for error in errors if re.match(rf"\S+:\d+|{REFUSAL}", error))
    found = (error for error in own if not re.search(r"\b(tmp|temp|_?conf(ig)?test)", error))
    lost = re.search(r'building extension ".+" failed', text)
    return next(found, lost and lost[0])


def lost_module(log: Path, toolchain: Toolchain) -> str | None:
    """Describes an optional extension that setuptools left out because of a refusal of ours."""
    text = _text_of(log, toolchain)
    for lost in re.finditer(r'building extension "(.+)" failed', text):
        start = text.rfind(f"building '{lost[1]}' extension", 0, lost.start())
        if refusal := re.search(f"(?m)^{REFUSAL}(.*)", text[max(start, 0) : lost.start()]):
            return f"its optional module {lost[1]} would be missing: {refusal[1]}"
    return None


def _text_of(log: Path, toolchain: Toolchain) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _MOST_LOG_BYTES))
        text = file.read().decode(errors="replace")
    return re.sub(r"\x1b\[[\d;]*[mK]", "", text).replace(f"{toolchain.work}/source/", "")
