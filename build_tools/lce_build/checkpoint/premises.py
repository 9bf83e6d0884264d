"""What a saved result depended on, in the form that a checkpoint keeps."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lce_build.checkpoint.evidence import Evidence, digest_of
from lce_build.checkpoint.paths import PortablePaths

FILE_HAS_CHANGED = "a file that they read, or looked for, has changed"


@dataclass(frozen=True)
class Premises:
    inputs: list[str]
    """With portable paths."""
    content: str
    """One digest of the states of the inputs."""
    variables: dict[str, str]
    """A digest of each variable that counts."""
    folders: dict[str, str]
    """Where each root was."""
    report: str = ""
    """A digest of the rest: the compiler's report of an untraced job, or a wheel's sources."""
    printed: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        states: Mapping[str, str],
        variables: dict[str, str],
        paths: PortablePaths,
        report: str = "",
        printed: Iterable[bytes] = (),
    ) -> "Premises":
        inputs = [paths.portable(name) for name in states]
        texts = [text.decode(errors="surrogateescape") for text in printed]
        return cls(
            inputs, _content(states.values(), paths), variables, paths.folders, report, texts
        )

    @classmethod
    def decoded(cls, stored: bytes) -> "Premises":
        return cls(**json.loads(zlib.decompress(stored)))

    def encoded(self) -> bytes:
        return zlib.compress(json.dumps(vars(self)).encode(), 1)

    def unchanged_inputs(self, evidence: Evidence, paths: PortablePaths) -> dict[str, str] | None:
        """Returns the state of each input, or None if any has changed."""
        names = [paths.local(name) for name in self.inputs]
        states = [evidence.state(name) for name in names]
        is_same = _content(states, paths) == self.content
        return dict(zip(names, states, strict=True)) if is_same else None

    def changed_variables(self, variables: Mapping[str, str]) -> list[str]:
        return sorted({name for name, _ in self.variables.items() ^ variables.items()})


def _content(states: Iterable[str], paths: PortablePaths) -> str:
    return digest_of([paths.portable("\n".join(states))])  # A link's target may be in a root.
