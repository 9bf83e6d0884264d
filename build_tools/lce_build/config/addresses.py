"""Parses the addresses that a release goes to, from release.yaml, a flag or a variable."""

import re
from urllib.parse import urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def parse_repository(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]*/(?!\.\.?$)[\w.-]+", text, re.ASCII):
        raise ValueError(f"'{text}' is not a repository. Write it as OWNER/NAME.")
    return text.removesuffix(".git")


def parse_url(text: str) -> str:
    """Parses an address, and refuses one that is not safe to send credentials to."""
    parts = urlsplit(text)
    if parts.username or parts.password:
        raise ValueError("the address holds credentials. Put them in the environment instead.")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"'{text}' is not an address. Start it with https://.")
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK:
        raise ValueError(f"'{text}' would carry credentials unencrypted. Use https://.")
    return text


def parse_index(text: str) -> str:
    """Parses a package index: a name that twine knows, or an address to upload to."""
    return text if re.fullmatch(r"\w[\w-]*", text) else parse_url(text)
