"""Records which files jobs are writing, so that none stays half written after a crash.

A launcher removes its job's output itself. The journal covers the depfile, and a kill of the
launchers too, as by a power cut. A file that has not changed since its job began is never removed.
"""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lce_build.governor.launcher import stamp, was_written
from lce_build.system.console import say
from lce_build.system.files import fingerprint

_Stamps = dict[str, object]
"""A job's output and depfile, each with its stamp from before the job."""


class Journal:
    """A file of JSON lines. Each maps an output to its job's stamps, or to false once it ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._build_folder = path.parent.parent
        self._running: dict[str, _Stamps] = {}

    def began(self, output: Path, depfile: Path | None) -> None:
        name = self._name(output)
        self._running[name] = {self._name(path): stamp(path) for path in (output, depfile) if path}
        self._append({name: self._running[name]})

    def ended(self, output: Path, *, cut_short: bool) -> None:
        name = self._name(output)
        stamps = self._running.pop(name, {})
        if cut_short:
            self._discard(name, stamps, Path.unlink)
        self._append({name: False})

    def close(self) -> None:
        """Removes what the jobs that never reported back have written."""
        for name, stamps in self._running.items():
            self._discard(name, stamps, Path.unlink)
        self._path.unlink(missing_ok=True)

    def recover(self) -> None:
        """Moves away what a killed build was writing. Someone else may have written it since."""
        jobs = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # The crash may have cut the last line.
                    jobs.update(json.loads(line))
        for name, stamps in jobs.items():
            if stamps:  # A journal of version 0.1 has `true` in their place.
                self._discard(name, {name: []} if stamps is True else stamps, self._set_aside)
        self._path.unlink(missing_ok=True)

    def _discard(self, output: str, stamps: _Stamps, remove: Callable[[Path], None]) -> None:
        for name, before in stamps.items():
            if was_written(path := self._build_folder / name, before):
                # Without its depfile, Make would take an old object to be up to date.
                if name != output and stamp(old_output := self._build_folder / output):
                    os.utime(old_output, (1, 1))
                remove(path)

    def _set_aside(self, path: Path) -> None:
        kept = self._path.with_name("unfinished") / f"{fingerprint(path)}-{path.name}"
        kept.parent.mkdir(exist_ok=True)
        shutil.move(path, kept)
        say(f"lce-build: moved {path}, which a killed build left unfinished, to {kept}")

    def _name(self, path: Path) -> str:
        # Relative, so that a copy of the build folder cleans itself and not the original.
        is_inside = path.is_relative_to(self._build_folder)
        return str(path.relative_to(self._build_folder) if is_inside else path)

    def _append(self, entry: object) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps(entry) + "\n")
