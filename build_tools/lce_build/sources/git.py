"""Asks git which files are a project's sources, and which commit they are."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lce_build.system.console import say
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.errors import UsageError
from lce_build.system.revision import Revision


def top_of(project: Path) -> tuple[Path, bool]:
    """Returns the folder to copy, and whether git decides which of its files are sources."""
    if not any((folder / ".git").exists() for folder in (project, *project.parents)):
        return project, False
    if _git(project, "ls-files"):
        return (project / _git(project, "rev-parse", "--show-cdup")).resolve(), True
    # Such as an sdist that was unpacked in another project's build folder.
    return project, not _git(project, "check-ignore", "--no-index", ".", allow=1)


def list_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the tracked files, and the untracked ones that are not ignored."""

    def listed(*options: str) -> list[Path]:
        names = _git(folder, "ls-files", "-z", *options).split("\0")
        return [folder / name for name in dict.fromkeys(names) if name]

    return listed("--cached"), listed("--others", "--exclude-standard")


def clone_history(repository: Path, copy: Path) -> None:
    """Makes the empty `copy` a repository with the same commit, tags and index, and no files.

    Backends such as setuptools-scm ask git for the version and the list of files.
    """
    original = _git(repository, "rev-parse", "--show-toplevel")
    _git(copy, "clone", "--quiet", "--shared", "--no-checkout", "--template=", original, ".")
    # Its settings for line ends, modes and filters decide whether a file counts as changed.
    settings = _git(repository, "rev-parse", "--git-path", "config")
    place = settings if (repository / settings) == Path(settings) else f"{original}/{settings}"
    _git(copy, "config", "include.path", place)
    # Not the index's own file, whose marks can hide a change.
    entries = _git(repository, "ls-files", "-z", "--stage")
    _git(copy, "update-index", "-z", "--index-info", text=entries)


def revision_of_copy(copy: Path) -> Revision | None:
    """Returns the commit of a snapshot, which is modified if any file of it is not the commit's."""
    if not (copy / ".git").exists():
        return None
    commit = _git(copy, "rev-parse", "--quiet", "--verify", "HEAD", allow=1)
    if commit and (changed := list(_changed_files(copy))):
        more = f" and {len(changed) - 3} more" if changed[3:] else ""
        say(f"The sources differ from commit {commit[:10]} in {', '.join(changed[:3])}{more}.")
    return Revision(commit, bool(changed)) if commit else None


def _changed_files(copy: Path) -> Iterator[str]:
    options = ["--no-renames", "--ignored", "--untracked-files=all", "--ignore-submodules=dirty"]
    for entry in _git(copy, "status", "--porcelain=v2", "-z", *options).split("\0"):
        match entry.split(" ", 8):
            case ["1", ".M", "N...", mode, _, mode_now, blob, _, name] if mode == mode_now:
                # A file that was committed with CRLF, against its attributes, only seems changed.
                is_link = (copy / name).is_symlink()
                if is_link or _git(copy, "hash-object", "--no-filters", "--", name) != blob:
                    yield name
            case ["1", *_, name]:
                yield name
            case ["?" | "!" | "u", *_]:
                yield entry[2:]
    for path in list_files(copy)[0]:
        if not path.is_symlink() and (path / ".git").exists():
            yield from (
                f"{path.relative_to(copy).as_posix()}/{name}" for name in _changed_files(path)
            )


def describe(copy: Path) -> str:
    """Names the commit by its nearest tag. It is empty where there is no commit."""
    if not (copy / ".git").exists():
        return ""
    return _git(copy, "describe", "--tags", "--long", "--always", allow=128)


def _git(folder: Path, *arguments: str, text: str = "", allow: int = 0) -> str:
    """Returns git's output. It fails if git does, or ignored files would count as sources."""
    if not shutil.which("git"):
        raise UsageError(f"{folder} is in a git repository, and git is not installed. Install it.")
    done = subprocess.run(
        ["git", "-c", "core.fsmonitor=", "-c", "core.ignoreStat=false", *arguments],
        cwd=folder,
        input=os.fsencode(text),
        capture_output=True,
    )
    if done.returncode not in (0, allow):
        said = done.stderr.decode(errors="replace").strip()
        raise_if_disk_error(said, folder)
        raise UsageError(f"git cannot tell which files of {folder} are sources: {said}")
    return os.fsdecode(done.stdout).removesuffix("\n")
