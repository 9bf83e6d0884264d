"""Removes what CI services and other tools put in front of a tool's own words."""

import re

_DATE_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIXES = (
    rf"[^\t]{{1,200}}\t[^\t]{{1,200}}\t\ufeff?(?={_DATE_TIME})",  # gh run view --log
    rf"{_DATE_TIME}(?: \d\d[OE]\+?)? ?",  # GitHub, and GitLab with its stream number
    rf"\[{_DATE_TIME}\] ?",  # Jenkins
    r"\[?\d\d:\d\d:\d\d(?:\.\d{1,9})?\]? |\[ {0,5}\d{1,6}s\] ",
    r"(?:#\d{1,4} )?\d{1,6}\.\d{1,3} |#\d{1,4} (?=ERROR)",  # docker build
    r" {0,16}\d{1,4}(?::\d{1,4})?>",  # MSBuild
    r"##\[error\]|::error(?: [^:]{0,300})?::|\[(?:build|cmake)\] |\ufeff",
    r" {0,40}(?:= note: |cargo:warning=|Caused by: |cause: )",  # rustc, cargo's build scripts, uv
    r" {0,40}(?:[│×💥]|[├╰]─[▶>]) ",  # pip, uv, maturin and rattler-build  # noqa: RUF001
    r"npm (?:ERR!|error) |remote: |E {3}| {7}> |:info:\w{1,12} ",  # and git, pytest, Nix, MacPorts
    r"gyp ERR! (?:stack )?|stderr: ?|==> (?=Error)|[\w.+-]{1,80}-\d[\w.]{0,20}> ",  # and Spack, Nix
    r" {2}>> \d{1,7} {4}| ?\d{1,3}:\d\d\.\d\d ",  # Spack's excerpts, and Mozilla's mach
    r" {0,40}checking .{1,200}\.\.\. (?=configure: error)",
)
_WRAPPING = re.compile(f"(?:{'|'.join(_PREFIXES)}){{0,5}}")


def unwrapped(line: str) -> str:
    """Returns `line` without such prefixes, but with its indentation."""
    return _WRAPPING.sub("", line, count=1).rstrip()
