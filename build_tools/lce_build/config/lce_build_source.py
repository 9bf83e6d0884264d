"""Reads the `lce_build` key of release.yaml, which says where the workflow gets lce-build from."""

from dataclasses import dataclass

from lce_build.config.addresses import parse_url
from lce_build.config.values import inner_path, matching, parsed
from lce_build.config.yaml_file import Value


@dataclass(frozen=True)
class LceBuildSource:
    """A `wheel` of the project with its hash, a commit of a `git` repository, or a `folder`."""

    wheel: str = ""
    sha256: str = ""
    git: str = ""
    commit: str = ""
    folder: str = ""
    """The folder that holds the package lce_build, in that commit or else in the project."""


def read_lce_build_source(value: Value) -> LceBuildSource:
    if "wheel" in value.entries():
        fields = value.fields(["wheel", "sha256"])
        sha256 = matching(fields["sha256"], r"[0-9a-f]{64}", "a SHA-256 of 64 hexadecimal digits")
        return LceBuildSource(wheel=_plain_path(fields["wheel"]), sha256=sha256)
    if "git" in value.entries():
        fields = value.fields(["git", "commit", "folder"])
        matching(fields["git"], r"[\w:/@.%~+-]+", "an address without spaces or quotes")
        return LceBuildSource(
            git=parsed(fields["git"], parse_url),
            # A branch or a tag could be moved to other code.
            commit=matching(fields["commit"], r"[0-9a-f]{40}", "a commit's whole hash"),
            folder=_plain_path(fields["folder"]),
        )
    return LceBuildSource(folder=_plain_path(value.fields(["folder"])["folder"]))


def _plain_path(value: Value) -> str:
    """Reads a path that the workflow's shell can take as it is."""
    matching(value, r"[\w.][\w./\\+-]*", "a path of letters, digits and . _ + - /")
    return inner_path(value)
