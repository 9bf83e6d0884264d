"""Gives the workflow a source for the copy of lce-build that is running."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

import yaml

from lce_build import __version__
from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.tool_lock import SHIPPED
from lce_build.system.files import sha256_of
from lce_build.system.process import capture
from lce_build.wheels.packing import Member, zip_wheel

_FOLDER = ".github/actions/prepare"
_PROBE_SECONDS = 120


def choose_source(
    root: Path, recorded: LceBuildSource | None, *, refresh: bool
) -> tuple[LceBuildSource, dict[Path, bytes]]:
    """Returns the source to record, and the files that the project needs for it.

    `refresh` moves a recorded wheel or commit on to this copy. It never replaces a repository or
    a folder that the user has chosen.
    """
    if recorded and not (recorded.wheel and (refresh or not _is_intact(root, recorded))):
        commit = _public_commit() if refresh and recorded.git else None
        return commit if commit and commit.git == recorded.git else recorded, {}
    if commit := _public_commit():
        return commit, {}
    wheel, content = f"{_FOLDER}/lce_build-{__version__}-py3-none-any.whl", _own_wheel()
    return LceBuildSource(wheel, hashlib.sha256(content).hexdigest()), {
        root / wheel: content,
        # Many projects have git ignore every wheel, or convert the line ends of every file.
        root / _FOLDER / ".gitignore": b"!*.whl\n",
        root / _FOLDER / ".gitattributes": b"*.whl binary\n",
    }


def with_source(text: str, source: LceBuildSource) -> str:
    """Sets `lce_build` in the text of a release.yaml, and keeps all its other characters."""
    entry = {key: value for key, value in asdict(source).items() if value}
    top = next(node for node in yaml.compose_all(text) if isinstance(node, yaml.MappingNode))
    newline = "\r\n" if "\r\n" in text else "\n"
    spans = {
        re.sub("[- ]", "_", key.value.lower()): (key.start_mark, _last_scalar(value).end_mark)
        for key, value in top.value
    }
    separator = ", " if top.flow_style else newline + " " * top.value[0][0].start_mark.column
    lines = ["lce_build:", *(f"  {key}: {json.dumps(value)}" for key, value in entry.items())]
    block = f"lce_build: {json.dumps(entry)}" if top.flow_style else separator.join(lines)
    if "lce_build" in spans:
        start, end = spans["lce_build"]
        return text[: start.index] + block + text[end.index :]
    end = spans["version"][1].index
    if not top.flow_style:  # A comment may follow on that line.
        end += len(re.split(r"[\r\n]", text[end:])[0])
        separator = newline + separator
    return text[:end] + separator + block + text[end:]


def _last_scalar(node: yaml.Node) -> yaml.Node:
    """Returns a block mapping's last value, as the block itself ends after trailing comments."""
    return node.value[-1][1] if isinstance(node, yaml.MappingNode) and not node.flow_style else node


def _is_intact(root: Path, source: LceBuildSource) -> bool:
    return (root / source.wheel).is_file() and sha256_of(root / source.wheel) == source.sha256


def _public_commit() -> LceBuildSource | None:
    """Finds the commit that pip installed this copy from, if a runner could fetch it too."""
    installed = metadata.distributions(name="lce-build", path=[str(SHIPPED.parent)])
    origins = [json.loads(each.read_text("direct_url.json") or "{}") for each in installed]
    match origins:
        case [
            {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}, "subdirectory": folder}
        ]:
            if re.fullmatch(r"https://[\w:/.%~+-]+", url) and _anyone_can_fetch(url, commit):
                return LceBuildSource(git=url, commit=commit, folder=folder)
    return None


def _anyone_can_fetch(url: str, commit: str) -> bool:
    if not shutil.which("git"):
        return False
    with tempfile.TemporaryDirectory() as home:
        # Without the user's credentials, which a runner will not have.
        anonymous = {**os.environ, "HOME": home, "GIT_ASKPASS": "", "GIT_TERMINAL_PROMPT": "0"}
        anonymous |= dict.fromkeys(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"], os.devnull)
        return all(
            capture(command, cwd=Path(home), env=anonymous, timeout=_PROBE_SECONDS).succeeded
            for command in (["git", "init"], ["git", "fetch", "--depth=1", url, commit])
        )


def _own_wheel() -> bytes:
    """Packs this package, with the pinned versions as its dependencies."""
    members = [
        Member(file.relative_to(SHIPPED.parent).as_posix(), file.read_bytes())
        for file in sorted(SHIPPED.rglob("*"), key=Path.as_posix)
        if file.is_file() and "__pycache__" not in file.parts
    ]
    lock = (SHIPPED / "requirements" / "lce-build.txt").read_text(encoding="utf-8")
    fields = ["Metadata-Version: 2.1", "Name: lce-build", f"Version: {__version__}"]
    fields += [f"Requires-Dist: {pin}" for pin in re.findall(r"(?m)^(\w.*) \\$", lock)]
    info = f"lce_build-{__version__}.dist-info"
    texts = {
        "METADATA": fields,
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", "lce-build = lce_build.cli:main"],
    }
    members += [
        Member(f"{info}/{name}", "".join(f"{line}\n" for line in lines).encode())
        for name, lines in texts.items()
    ]
    return zip_wheel(members, info)
