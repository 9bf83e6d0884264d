"""Parses and formats durations and sizes."""

import re
from dataclasses import dataclass

MIB = 2**20
GIB = 2**30
MOST_JOBS = 4096

_SECONDS = {
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
}
_TERM = r"([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*"
_LONGEST_DAYS = 7


def parse_duration(text: str) -> float:
    """Parses "90s", "2 min" or "1h30m" as seconds. A bare number or "5:30" is ambiguous."""
    spelled = text.strip().lower()
    terms = re.findall(_TERM, spelled)
    if not re.fullmatch(f"(?:{_TERM})+", spelled) or any(unit not in _SECONDS for _, unit in terms):
        raise ValueError(f"'{text}' is not a duration. Give units, as in 90s, 2m or 1h30m.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in terms)
    if not 0 < seconds <= _LONGEST_DAYS * 24 * 3600:
        raise ValueError(f"'{text}' is out of range. Give more than 0, up to {_LONGEST_DAYS} days.")
    return seconds


@dataclass(frozen=True)
class Size:
    """An amount of memory, as it was typed."""

    text: str
    amount: float
    """Bytes, or else a share of the machine's memory."""
    is_share: bool = False

    def bytes_of(self, total: int) -> int:
        return int(self.amount * total if self.is_share else self.amount)


def parse_size(text: str) -> Size:
    """Reads "4GiB", "4 GB", "4g", "512Mi" or "75%".

    GB is 10^9 bytes. A lone letter is binary, as it is for Docker and Java.
    """
    spelled = text.strip()
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)\s*(?:(%)|([kmgt])(i?b?))?", spelled.lower())
    if not match:
        comma = "Use a point for decimals, and no other separator. " if "," in text else ""
        raise ValueError(f"'{text}' is not a size. {comma}Write it as 4GiB, 1.5 GB, 512Mi or 75%.")
    number, percent, prefix, suffix = match.groups()
    if percent:
        if not 0 < float(number) <= 100:
            raise ValueError(f"'{text}' is out of range. Give more than 0%, up to 100%.")
        return Size(spelled, float(number) / 100, is_share=True)
    if not prefix:
        raise ValueError(f"'{text}' has no unit. Write {number}MiB, {number}GiB or {number}%.")
    amount = float(number) * (1000 if suffix == "b" else 1024) ** ("kmgt".index(prefix) + 1)
    if not 64 * MIB <= amount <= 2**50:
        raise ValueError(f"'{text}' is out of range. Check its unit; give 64MiB to 1024TiB.")
    return Size(spelled, amount)


def format_size(size: float) -> str:
    return f"{size / GIB:.1f} GiB" if size >= 2 * GIB else f"{size / MIB:.0f} MiB"
