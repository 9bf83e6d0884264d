"""For a workflow that installs lce-build with pip: a Python to install it in, and its wheel."""

import os
import shutil
from importlib import metadata, util
from pathlib import Path

import lce_build
from lce_build.governor.control import write_script
from lce_build.system.errors import UsageError
from lce_build.system.files import write_atomically
from lce_build.toolchains.provision import Installed
from lce_build.wheels.packing import Member, zip_wheel

_WHEEL = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nBuild: 1\nTag: py3-none-any\n"


def pack_lce_build(folder: Path) -> None:
    """This very copy. With its build number, pip prefers it to the index's."""
    try:
        installed = metadata.distribution("lce-build")
    except metadata.PackageNotFoundError:
        raise UsageError("this rehearsal needs an installed lce-build. Use pip.") from None
    package, stem = Path(lce_build.__file__).parent, f"lce_build-{installed.version}"
    members = [
        Member(file.relative_to(package.parent).as_posix(), file.read_bytes())
        for file in sorted(package.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    ]
    members += [
        Member(f"{stem}.dist-info/METADATA", (installed.read_text("METADATA") or "").encode()),
        Member(f"{stem}.dist-info/WHEEL", _WHEEL),
    ]
    write_atomically(folder / f"{stem}-1-py3-none-any.whl", zip_wheel(members, f"{stem}.dist-info"))


def private_copy(python: Installed, home: Path) -> Installed:
    """With pip, and with the `lce-build` command for once the job has installed that."""
    root = home / "python"
    shutil.copytree(python.root, root, symlinks=True, copy_function=os.link)
    site = next(root.glob("lib/python3.*/site-packages"), root / "Lib/site-packages")
    if not (site / "pip").exists() and (pip := util.find_spec("pip")) and pip.origin:
        shutil.copytree(Path(pip.origin).parent, site / "pip")
    write_script(home / "bin/lce-build", '#!/bin/sh\nexec python -P -m lce_build "$@"\n')
    return Installed(root, root / python.entry.relative_to(python.root))
