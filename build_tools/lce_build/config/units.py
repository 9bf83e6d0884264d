"""Quantities as people type them."""

import re

_SECONDS = {
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
}
_TERM = r"([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*"
_LONGEST_DAYS = 7


def parse_duration(text: str) -> float:
    """Seconds in "90s", "2 min" or "1h30m". A bare number or "5:30" could mean two things."""
    spelled = text.strip().lower()
    terms = re.findall(_TERM, spelled)
    if not re.fullmatch(f"(?:{_TERM})+", spelled) or any(unit not in _SECONDS for _, unit in terms):
        raise ValueError(f"'{text}' is not a duration. Give units, as in 90s, 2m or 1h30m.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in terms)
    if not 0 < seconds <= _LONGEST_DAYS * 24 * 3600:
        raise ValueError(f"'{text}' is out of range. Give more than 0, up to {_LONGEST_DAYS} days.")
    return seconds
