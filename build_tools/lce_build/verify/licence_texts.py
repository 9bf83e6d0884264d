"""Compares two wheels' licence files by their text, since they are moved, joined and split."""

import re
import zipfile
from dataclasses import dataclass

_LICENCE = re.compile(
    r"(?i)[^/]+\.dist-info/licenses/.+|(.*/)?([^/]*licen[cs]e|copying|copyright|notice)[^/]*"
)
_NOT_TEXT = re.compile(r"(?i)/$|\.(py[cdi]?|so|dll|dylib|js|json|html)$")
_PHRASE_WORDS = 5
_MOST_EDITED = 0.1
"""The share of a text that may differ in another edition of it."""


@dataclass(frozen=True)
class Licences:
    texts: dict[str, str]
    """The words of each file, without numbers such as years, by a path that has no version."""
    declared: set[str]
    """The names of those in .dist-info. The others lie beside code, and may leave with it."""

    @staticmethod
    def of(wheel: zipfile.ZipFile) -> "Licences":
        texts, declared = {}, set()
        for file in sorted(wheel.namelist()):
            if _LICENCE.fullmatch(file) and not _NOT_TEXT.search(file):
                name = re.sub(r"^[^/]+\.dist-info/(licenses/)?", "", file)
                texts[name] = b" ".join(re.findall(rb"[a-z]+", wheel.read(file).lower())).decode()
                if name != file:
                    declared.add(name)
        return Licences(texts, declared)

    def lost_since(self, earlier: "Licences") -> list[str]:
        """Lists the earlier files that are gone, unless their text is now in another."""
        # Licences of one kind differ in a line, so only a new file can be an edition of a lost one.
        added = " ".join(text for name, text in self.texts.items() if name not in earlier.texts)
        return [
            name
            for name, text in earlier.texts.items()
            if name not in self.texts
            and not any(text in other for other in self.texts.values())
            and _share_missing(text, added) > _MOST_EDITED
        ]

    def shortened_since(self, earlier: "Licences") -> dict[str, float]:
        """Returns the share of each remaining file's earlier text that is now in no file."""
        everything = " ".join(self.texts.values())
        kept = (name for name in earlier.texts if name in self.texts)
        shares = {name: _share_missing(earlier.texts[name], everything) for name in kept}
        return {name: share for name, share in shares.items() if share > _MOST_EDITED}


def _share_missing(text: str, other: str) -> float:
    phrases = _phrases(text)
    return len(phrases - _phrases(other)) / len(phrases)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = text.split()
    starts = range(max(len(words) - _PHRASE_WORDS, 0) + 1)
    return {tuple(words[start : start + _PHRASE_WORDS]) for start in starts}
