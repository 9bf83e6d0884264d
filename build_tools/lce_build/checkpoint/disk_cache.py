"""Carries Bazel's disk cache in a checkpoint.

Bazel looks an action up by its command and declared inputs. Each entry is saved with what its
action took from the machine besides, and is put back only while that is unchanged.
"""

import hashlib
import os
import platform
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lce_build.checkpoint.accesses import Unsavable, usage_of
from lce_build.checkpoint.action_results import ActionResult, read_action_result
from lce_build.checkpoint.evidence import Evidence, digest_of, file_contains
from lce_build.checkpoint.paths import PortablePaths
from lce_build.checkpoint.premises import FILE_HAS_CHANGED, Premises
from lce_build.checkpoint.store import Checkpoint, Member, Result
from lce_build.checkpoint.tracing import CHANGES, READ, Trace, can_trace, copy_tracer, take_trace
from lce_build.checkpoint.variables import secrets_in
from lce_build.governor.actions import SANDBOX
from lce_build.governor.commands import JobCommand
from lce_build.governor.driver import Driver
from lce_build.governor.governor import Printed
from lce_build.system.cache import cache_root
from lce_build.system.files import remove_tree

_KEY, _PREMISES, _UNSAVABLE = "bazel:", "premises", ""
_ABSOLUTE_PATH = re.compile(r"(?<!\S)/(?:\\ |\S)+")


class DiskCache:
    def __init__(
        self, checkpoint: Checkpoint, folder: Path, tool: Driver, added: Callable[[], None]
    ) -> None:
        self._checkpoint, self._folder, self._tool, self._added = checkpoint, folder, tool, added
        self._paths, self._evidence = PortablePaths({"source": str(tool.project)}), Evidence()
        # Beside the cache, since a sandbox with a /tmp of its own still shows that.
        self._traces = folder.with_name("traces")
        self._premises: defaultdict[str, list[str]] = defaultdict(list)
        """By output, and by the digest of what was printed, the premises of its actions."""
        self._may_miss_some = False
        """Whether an action was unsavable, so that an entry of unknown origin may be that one's."""
        self._secrets: set[re.Pattern[bytes]] = set()
        self.withheld = 0
        """How many entries held what may be a secret."""
        self._seen: set[str] = set()
        self.new_actions = 0
        self.refused: Counter[str] = Counter()

    def restore(self) -> None:
        """Makes the cache hold the entries of the checkpoint that still hold, and no others."""
        for folder in (self._folder, self._traces):
            with suppress(FileNotFoundError):
                remove_tree(folder)
        for key in [key for key in self._checkpoint.results if key.startswith(_KEY)]:
            result, name = self._checkpoint.results[key], key.removeprefix(_KEY)
            for path, member in result.outputs.items():
                if not (self._folder / path).exists():
                    self._checkpoint.extract(member, self._folder / path)
            premises = (
                self._folder / path for path in result.outputs if path.startswith(_PREMISES)
            )
            if reason := next(filter(None, map(self._change_since, premises)), ""):
                self.refused[reason] += 1
                self._discard(name)
            else:
                self._seen.add(name)

    def command_for(self, job: JobCommand, number: int) -> Sequence[str]:
        """Returns the command that traces an action from within its sandbox."""
        if not can_trace():
            return ()
        tracer, (first, *options) = self._tracer, job.sandbox
        writable = ["-w", str(self._traces)] if Path(first).name == SANDBOX else []
        report = str(self._traces / str(number))
        return [first, *writable, *options, str(tracer), report, "--", *job.arguments]

    def note(self, job: JobCommand, number: int, printed: Printed | None) -> None:
        """Keeps a finished action's premises, for the entry that Bazel is about to write."""
        if secrets := secrets_in(job.environment, [str(job.cwd)]):
            self._secrets.add(secrets)
        trace = take_trace(self._traces / str(number)) if can_trace() else None
        changed = [n for n, (does, _) in trace.accesses.items() if does & CHANGES] if trace else []
        paths = (Path(os.path.normpath(name)) for name in [*changed, job.output or ""])
        own = (path.relative_to(job.cwd) for path in paths if path.is_relative_to(job.cwd))
        names = {each.as_posix() for path in own for each in (path, *path.parents)}
        if printed and any(printed):  # A test's entry may hold nothing else.
            names.add(hashlib.sha256(b"".join(printed)).hexdigest())
        premises = _UNSAVABLE
        try:
            premises = self._checkpoint.add(self._premises_of(job, trace).encoded())
        finally:
            for name in names:
                self._premises[name].append(premises)
            self._may_miss_some |= premises == _UNSAVABLE

    def save(self) -> None:
        """Adds the cache's new entries to the checkpoint."""
        # Hash functions other than SHA-256 have a folder of their own.
        for path in [*self._folder.glob("ac/*/*"), *self._folder.glob("*/ac/*/*")]:
            if (name := path.relative_to(self._folder).as_posix()) not in self._seen:
                with suppress(FileNotFoundError):  # A remote hit's blobs come after its entry.
                    self._save_entry(path, name)
                    self._seen.add(name)
                    self.new_actions += 1

    def _save_entry(self, path: Path, name: str) -> None:
        action = self._read(path)
        blobs = [_blob(path, digest) for digest in action.blobs]
        # Actions of several wheels may have an output's name in common. Then all of theirs count.
        known = (self._premises.get(each, ()) for each in (*action.outputs, action.stdout))
        premises = {each for candidates in known for each in candidates}
        # With none, it ran in a worker, on Windows, or on another machine.
        if _UNSAVABLE in premises or (not premises and self._may_miss_some):
            return
        if any(file_contains(blob, secrets) for secrets in {*self._secrets} for blob in blobs):
            self.withheld += 1
            return
        premises = premises or {self._checkpoint.add(self._untraced([]).encoded())}
        members = {f"{_PREMISES}/{each}": Member(each) for each in premises}
        for file in (*blobs, path):
            inside = file.relative_to(self._folder).as_posix()
            members[inside] = Member(self._checkpoint.add_file(file))
        self._checkpoint.results[_KEY + name] = Result(members, min(premises))
        self._added()

    def _premises_of(self, job: JobCommand, trace: Trace | None) -> Premises:
        if trace is None:
            return self._untraced(_files_named_by(job))
        usage = usage_of(trace, self._evidence, self._bazels_part(job))
        for path, change in usage.changes.items():
            if change.existed and change.does & READ:
                raise Unsavable(f"it changes {path} in place")
        return Premises.of(usage.inputs, {}, self._paths)

    @cached_property
    def _tracer(self) -> Path:
        self._traces.mkdir(parents=True, exist_ok=True)
        return copy_tracer(self._traces)

    def _bazels_part(self, job: JobCommand) -> Callable[[str], bool]:
        """Tells which paths need no evidence: Bazel has digested those that matter."""
        folders = [job.cwd, *self._tool.work_folders, cache_root(), Path("/proc/self/cwd")]
        temporary = Path(job.environment.get("TMPDIR", "/tmp"))
        above = {str(up) for each in (*folders, temporary) for up in (each, *each.parents)}
        prefixes = tuple(f"{folder}/" for folder in folders)
        return lambda name: name in above or name.startswith(prefixes)

    def _untraced(self, files: Sequence[str]) -> Premises:
        states = {file: self._evidence.state(file) for file in files}
        return Premises.of(states, {}, self._paths, _kind_of_machine())

    def _change_since(self, stored: Path) -> str:
        premises = Premises.decoded(stored.read_bytes())
        if premises.report not in ("", _kind_of_machine()):
            return "they were not traced, and this is another system or runner image"
        is_same = premises.unchanged_inputs(self._evidence, self._paths) is not None
        return "" if is_same else FILE_HAS_CHANGED

    def _discard(self, name: str) -> None:
        """Removes an entry, and the outputs that Bazel would take to be up to date."""
        for root in filter(Path.is_dir, self._tool.folder.glob("execroot/*")):
            for path in (root / each for each in self._read(self._folder / name).outputs):
                if ".." not in path.parts and path.is_relative_to(root / "bazel-out"):
                    if path.is_dir() and not path.is_symlink():
                        remove_tree(path)
                    path.unlink(missing_ok=True)
        (self._folder / name).unlink()
        del self._checkpoint.results[_KEY + name]

    @staticmethod
    def _read(entry: Path) -> ActionResult:
        return read_action_result(entry.read_bytes(), lambda each: _blob(entry, each).read_bytes())


def _blob(entry: Path, digest: str) -> Path:
    return entry.parents[2] / "cas" / digest[:2] / digest


def _files_named_by(job: JobCommand) -> list[str]:
    """Lists an untraced action's program, and the system headers that its depfile names."""
    text = os.fsdecode(job.depfile.read_bytes()) if job.depfile and job.depfile.exists() else ""
    headers = (name.replace("\\ ", " ") for name in _ABSOLUTE_PATH.findall(text))
    program = shutil.which(job.words[0], path=job.environment.get("PATH")) or ""
    return [name for name in (program, *headers) if Path(name).is_absolute()]


def _kind_of_machine() -> str:
    return digest_of([platform.platform(), os.getenv("ImageVersion", "")])  # noqa: SIM112
