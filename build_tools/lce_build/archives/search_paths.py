"""Sets where a Linux binary looks for its libraries."""

import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.system.errors import BuildError
from lce_build.system.process import capture
from lce_build.toolchains.provision import provision
from lce_build.verify.binary import Binary
from lce_build.verify.elf import search_paths


def reaching(binary: Binary, folders: Iterable[str], kept: Sequence[str], lock: Lock) -> bytes:
    """Returns a binary that searches `kept`, and then any of the artifact's `folders` they miss."""
    own = posixpath.dirname(binary.name) or "."
    reached = {posixpath.normpath(path.replace("$ORIGIN", own)) for path in kept}
    missed = [posixpath.relpath(folder, own) for folder in sorted({*folders} - reached)]
    wanted = [*kept, *(f"$ORIGIN/{path}" for path in missed)]
    if wanted == search_paths(binary):
        return binary.path.read_bytes()
    patchelf = provision(lock.tool("wheel-tools")).entry / "patchelf"
    options = ["--set-rpath", ":".join(wanted)] if wanted else ["--remove-rpath"]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copyfile(binary.path, Path(scratch, "binary"))
        if not (outcome := capture([patchelf, *options, copy])).succeeded:
            raise BuildError(f"patchelf {outcome.ending} on {binary.name}:{outcome.tail}")
        return copy.read_bytes()
