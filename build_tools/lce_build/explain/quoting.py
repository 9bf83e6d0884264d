"""Makes a line of a log safe to print, and to paste into a bug report."""

import re
import unicodedata

from lce_build.console import printable

_LONGEST = 400
_SECRETS = [
    (re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|pypi-Ag|hf_|xox[abps]-)[\w-]{16,}"), "***"),
    (re.compile(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w.-]{8,}"), "***"),
    (re.compile(r"(?i)(\bbearer |authorization[:=] ?(?:(?:basic|bearer|token) )?)\S+"), r"\1***"),
    (
        re.compile(
            r"(?i)((?:token|secret|passw(?:or)?d|(?:api|access)[_-]?key)(?:=|\"?: )"
            r"|--(?:token|password) )(?:\"[^\"]{0,200}\"|'[^']{0,200}'|\S+)"
        ),
        r"\1***",
    ),
]


def quotable(line: str) -> str:
    # Category C holds the controls, and the invisible marks that reorder text.
    visible = (c for c in line.replace("\t", " ") if unicodedata.category(c)[0] != "C")
    line = printable("".join(visible))
    for pattern, replacement in _SECRETS:
        line = pattern.sub(replacement, line)
    if len(line) <= _LONGEST:
        return line
    return f"{line[: _LONGEST // 2]} ... {line[-(_LONGEST // 2 - 5) :]}"
