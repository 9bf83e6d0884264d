"""Failures of auditwheel, delocate and delvewheel."""

from lce_build.explain.explanation import Kind
from lce_build.explain.rule import Rule, Weight

_REPAIRING = (
    r'File ".{1,400}-packages[/\\](?:auditwheel|delocate|delvewheel)[/\\]'
    r"|(?m:^(?:INFO:(?:auditwheel|delocate)|Repairing wheel|Fixing: .{1,600}\.whl|finding DLL dep"
    r"|\+ (?:auditwheel|delocate-wheel|delvewheel) ))"
)

REPAIR_RULES = (
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.ERROR,
        ("error:", "not ", "unable to"),
        (
            r"Cannot repair wheel, because required library|Unable to find library: \S{1,200}\.dll",
            r"delocate\.libsana:.{1,400} not found|Could not find all dependencies",
            r"FileNotFoundError: \S{1,200}\.dll not found",
        ),
        "The wheel needs a library that the repair tool cannot find to copy into it.",
        "Put the library's folder on LD_LIBRARY_PATH (delocate: DYLD_LIBRARY_PATH; delvewheel: "
        "--add-path). If another package supplies it, pass --exclude.",
    ),
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.ERROR,
        ("error:", "not "),
        (r"Library dependencies do not satisfy target MacOS",),
        "A library in the wheel needs a newer macOS than the wheel's tag names.",
        "Raise MACOSX_DEPLOYMENT_TARGET, or build that library for the older system. Homebrew's "
        "libraries need the macOS that they were built on.",
    ),
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.ERROR,
        ("error:", "not ", "fail"),
        (
            r"Invalid binary wheel|does not look like a platform wheel",
            r"Build failed because a pure Python wheel was generated",
        ),
        "The wheel holds no binary for its platform, or holds one as if it were pure Python.",
        "Check that the extension is built and packed, and that Root-Is-Purelib is false.",
    ),
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.ERROR,
        ("error:", "patchelf"),
        (
            r"Cannot find required utility .patchelf|cannot find the 'patchelf'",
            r"repair requires patchelf >=|Failed to execute 'patchelf'|Could not call .patchelf",
        ),
        "The repair needs patchelf, which is missing or too old.",
        "Run `pip install --upgrade patchelf`, and put it on PATH.",
    ),
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.ERROR,
        ("error:", "error ", "fail", "not ", "can't ", "patchelf: "),
        (
            r"DelocationError: |InstallNameError: |^auditwheel(?: repair)?: error: ",
            r"Command .{1,3}(?:patchelf|install_name_tool).{1,2000} (?:returned non-zero|died)",
            r"Unable to rename the dependencies of|CPU architecture that is not compatible with",
            r"Error repairing wheel|Error ensuring (?:many|musl)linux\w{0,9} compliance",
            r"Build failed because the repair step|Can not repair the wheel",
            r"linux\w{0,9} compliant because",
            r"Failed to find any binary with the required architecture",
            r"^ERROR:(?:auditwheel|delocate)",
            r"(?:patchelf|install_name_tool).{1,2000} failed with non-zero",
            r"^(?:delvewheel|delocate-wheel): error",
            r"install_name_tool: changing install names or rpaths can't be redone",
            r"can't repair wheel ",
            r"^patchelf: (?:cannot|wrong|not an|missing|unsupported|maximum)",
            r"Failed to repair (?:the )?wheel",
            r"[Ww]heels (?:with|targeting) multiple (?:CPU )?(?:architectures"
            r"|libc) are not supported",
            r"Already planning to copy library with same basename",
            r"Some missing architectures in wheel",
        ),
        "The wheel could not be repaired.",
        "Compare what `auditwheel show`, `delocate-listdeps` or `delvewheel show` lists with the "
        "platform and the architectures that the repair asks for.",
    ),
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.HINT,
        ("fail",),
        (r"Command .{0,400}\b(?:auditwheel|delocate-wheel|delvewheel) .{0,2000} failed with code",),
        "The command that repairs the wheel failed.",
        "Its reason is just above this line.",
    ),
)

REPAIR_STEP_RULES = (
    Rule(
        Kind.WHEEL_REPAIR,
        Weight.SUSPECT,
        ("error:", "exception:", "stopiteration", "assertionerror"),
        (r"^[\w.]{0,80}(?:[Ee]rror|Exception): |^(?:StopIteration|AssertionError)$",),
        "The repair tool stopped with an error.",
        "Check that the wheel's binaries are for the platform in its name, and update the tool.",
        context=(_REPAIRING,),
    ),
)
"""The rules for other errors, which only the lines around them tie to the repair."""
