"""Installs a module of ours in a build environment, as a plug-in of setuptools."""

import shutil
from pathlib import Path
from types import ModuleType


def install_plug_in(module: ModuleType, site: Path) -> None:
    """setuptools then calls the module's `adapt` before it builds."""
    name = f"lce_{module.__name__.rpartition('.')[2]}"
    shutil.copy(str(module.__file__), site / f"_{name}.py")
    (info := site / f"{name}-1.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    group = "setuptools.finalize_distribution_options"
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = _{name}:adapt\n")
