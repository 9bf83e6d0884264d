"""Takes the build's own folders out of the RPATH of a wheel's binaries.

They do not exist where the wheel is installed, and anyone who made one there could plant a library.
"""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from lce_build.system.cache import cache_folder
from lce_build.system.errors import BuildError
from lce_build.system.process import capture
from lce_build.verify import elf
from lce_build.verify.binary import Binary
from lce_build.wheels.toolchain import Toolchain


def without_build_folders(wheel: Path, code: Sequence[Binary], toolchain: Toolchain) -> Path:
    """Returns the wheel, or a copy with changed binaries whose RECORD is still to be written."""
    of_linux = (binary for binary in code if binary.platform.startswith("linux-"))
    changed = {binary.name: binary.path for binary in of_linux if _clean(binary, toolchain)}
    if not changed:
        return wheel
    copy = toolchain.work / wheel.name
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(copy, "w") as new:
        for entry in old.infolist():
            file = changed.get(entry.filename)
            new.writestr(entry, file.read_bytes() if file else old.read(entry))
    return copy


def _clean(binary: Binary, toolchain: Toolchain) -> bool:
    """Edits the unpacked binary if need be, and returns whether it did."""
    folders, ours = elf.search_paths(binary), (toolchain.work.parent, cache_folder("tools"))
    kept = [folder for folder in folders if not any(map(Path(folder).is_relative_to, ours))]
    if kept == folders:
        return False
    # Setting it overwrites the old text, which removing it would leave in the file.
    steps = [
        ["--force-rpath", "--set-rpath", ":".join(kept)],
        *([] if kept else [["--remove-rpath"]]),
    ]
    for options in steps:
        outcome = capture([toolchain.helpers / "patchelf", *options, binary.path])
        if not outcome.succeeded:
            raise BuildError(f"patchelf could not edit the RPATH of {binary.name}:{outcome.tail}")
    return True
