"""Copies a project's sources once, so that nothing that happens to them later reaches a build."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.sources import git
from lce_build.sources.sdist import unpack
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.files import sha256_of
from lce_build.system.revision import Revision

# Only a tool writes these, and it would take them for up to date. No file is judged by its suffix.
_BUILD_OUTPUT = re.compile(
    r"(.*/)?(__pycache__|build/(lib|(lib|temp|bdist|scripts)[.-][^/]*)"
    r"|[^/]+\.(cpython-3[\w-]+\.so|abi3\.so|cp3[\w-]+\.pyd))"
)
_MARKS_OF_A_BUILD_FOLDER = (
    *("CACHEDIR.TAG", "CMakeCache.txt", "meson-private", "pyvenv.cfg", "conda-meta"),
)
_NATIVE_SOURCE = re.compile(
    r"(?!(.*/)?(tests?|testing|docs?|examples?|bench\w*)/).*\.(c|cc|cpp|cxx|pyx|rs|f|f90)",
    re.IGNORECASE,
)
_MOST_LINKS = 10


@dataclass(frozen=True)
class Snapshot:
    """A private copy of the sources. Its commit and digest are read from the copy itself."""

    top: Path
    """The whole repository, since a project may use the folders above it."""
    project: Path
    revision: Revision | None
    digest: str
    has_native_code: bool

    def copy_to(self, destination: Path) -> Path:
        """Makes a copy that a build may write in, and returns the project's folder there."""
        shutil.copytree(self.top, destination, symlinks=True)
        return destination / self.project.relative_to(self.top)


def take_snapshot(source: Path, folder: Path, outputs: Collection[Path] = ()) -> Snapshot:
    """Fills the empty `folder` from a project's folder or an sdist.

    In git, that is the tracked files and the untracked ones that are not ignored. `outputs` are
    the folders that lce-build writes in, which are no sources.
    """
    if not source.exists():
        raise UsageError(f"there is no {source}. Name a project's folder, or an sdist.")
    if source.is_dir():
        top, is_in_git = git.top_of(source)
        copier = _Copier(top, folder, outputs)
        copier.copy_folder(top, is_in_git=is_in_git)
        if copier.left_out:
            say(f"Leaving out what earlier builds made: {', '.join(sorted(copier.left_out))}")
        project = folder / source.relative_to(top)
    else:
        project = folder = unpack(source, folder)
    files = {path.relative_to(folder).as_posix(): path for path in _files_in(folder)}
    _warn_of_broken_links(files)
    # The version may come from a tag.
    facts = [git.describe(folder), *((name, _identity(files[name])) for name in sorted(files))]
    return Snapshot(
        top=folder,
        project=project,
        revision=git.revision_of_copy(folder),
        digest=hashlib.sha256(ascii(facts).encode()).hexdigest(),
        has_native_code=any(map(_NATIVE_SOURCE.fullmatch, files)),
    )


def has_native_code(project: Path) -> bool:
    """Tells what a snapshot of `project` would say, without taking one."""
    top, is_in_git = git.top_of(project)
    files = _Copier(top, top, [project / "dist"]).sources_in(top, is_in_git=is_in_git)
    return any(_NATIVE_SOURCE.fullmatch(file.relative_to(top).as_posix()) for file in files)


@dataclass
class _Copier:
    top: Path
    destination: Path
    outputs: Collection[Path]
    left_out: set[str] = field(default_factory=set)
    _verdicts: dict[Path, bool] = field(default_factory=dict)

    def copy_folder(self, folder: Path, *, is_in_git: bool = False) -> None:
        copy = self.destination / folder.relative_to(self.top)
        copy.mkdir(parents=True, exist_ok=True)
        if is_repository := (folder / ".git").exists():
            git.clone_history(folder, copy)
        is_in_git = is_repository or is_in_git
        for path in self._entries(folder, is_in_git=is_in_git):
            # Such a folder is a submodule that is not checked out, or has replaced a tracked file.
            if (
                is_in_git
                and not path.is_symlink()
                and path.is_dir()
                and not (path / ".git").exists()
            ):
                (copy / path.relative_to(folder)).mkdir(parents=True, exist_ok=True)
            else:
                self._copy(path)

    def sources_in(self, folder: Path, *, is_in_git: bool) -> Iterator[Path]:
        """Yields the files that `copy_folder` would copy."""
        is_in_git = is_in_git or (folder / ".git").exists()
        for path in self._entries(folder, is_in_git=is_in_git):
            if path.is_symlink() or path.is_file():
                yield path
            elif path.is_dir() and (not is_in_git or (path / ".git").exists()):
                yield from self.sources_in(path, is_in_git=False)

    def _entries(self, folder: Path, *, is_in_git: bool) -> list[Path]:
        tracked, untracked = git.list_files(folder) if is_in_git else ([], sorted(folder.iterdir()))
        tracked_folders = {parent for path in tracked for parent in path.parents}
        self._verdicts |= dict.fromkeys([folder, *tracked_folders], True)
        return [*tracked, *filter(self._is_source, untracked)]

    def _is_source(self, path: Path) -> bool:
        """Tells whether an untracked path, and each untracked folder above it, is a source."""
        if path not in self._verdicts:
            name = path.relative_to(self.top).as_posix()
            is_source = self._is_source(path.parent) and path not in self.outputs
            is_marked = any(os.path.lexists(path / mark) for mark in _MARKS_OF_A_BUILD_FOLDER)
            if is_source and (is_marked or _BUILD_OUTPUT.fullmatch(name)):
                is_source = False
                self.left_out.add(path.name if path.name == "__pycache__" else name)
            self._verdicts[path] = is_source
        return self._verdicts[path]

    def _copy(self, path: Path) -> None:
        copy = self.destination / path.relative_to(self.top)
        if Path(os.path.realpath(path.parent)) != path.parent or not os.path.lexists(path):
            return  # git tracks it, but it has been deleted, or its folder replaced with a link.
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            copy.symlink_to(self._target_of(path))
        elif path.is_dir():
            self.copy_folder(path)
        elif path.is_file():
            shutil.copy2(path, copy)
            copy.chmod(copy.stat().st_mode | 0o200)

    def _target_of(self, link: Path) -> str:
        """Returns the target for a link's copy, so that it never leads back to the originals."""
        text, real = os.readlink(link), Path(os.path.realpath(link))  # noqa: PTH115
        if not real.is_relative_to(self.top):
            return text if Path(text).is_absolute() else str(real)
        place = os.path.normpath(link.parent.relative_to(self.top) / text)
        stays_inside = not Path(place).is_absolute() and Path(place).parts[:1] != ("..",)
        return text if stays_inside else os.path.relpath(real, link.parent)


def _files_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return [path for path in paths if path.is_symlink() or path.is_file()]


def _warn_of_broken_links(files: Mapping[str, Path]) -> None:
    """Names the links that dangle or loop, since a backend may pass over them in silence."""
    if broken := sorted(name for name, file in files.items() if not os.path.exists(file)):  # noqa: PTH110
        named = ", ".join(f"{name} -> {files[name].readlink()}" for name in broken[:_MOST_LINKS])
        more = f" and {len(broken) - _MOST_LINKS} more" if broken[_MOST_LINKS:] else ""
        say(
            f"warning: these symbolic links loop, or lead to nothing among the sources: {named}"
            f"{more}. If the build needs one, correct it or track its target."
        )


def _identity(file: Path) -> tuple[str, bool]:
    if file.is_symlink():
        return f"-> {file.readlink()}", False
    return sha256_of(file), bool(file.stat().st_mode & 0o100)
