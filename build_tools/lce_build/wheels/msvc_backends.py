"""Has setuptools and Meson treat a Windows build as they do with MSVC."""

import shutil
from importlib.metadata import distributions
from pathlib import Path

from packaging.version import Version

from lce_build.wheels import msvc_setuptools

_PLUG_IN = {
    "METADATA": "Metadata-Version: 2.1\nName: lce-msvc\nVersion: 1\n",
    "entry_points.txt": "[setuptools.finalize_distribution_options]\nlce_msvc = _lce_msvc:adapt\n",
}
_FIRST_MESON_WITH_SCHEMES = Version("1.10")


def adapt(site: Path) -> str:
    """Installs setuptools' plug-in in a build environment, and returns more of Meson's file."""
    shutil.copy(msvc_setuptools.__file__, site / "_lce_msvc.py")
    (info := site / "lce_msvc-1.dist-info").mkdir(exist_ok=True)
    for name, text in _PLUG_IN.items():
        (info / name).write_text(text)
    mesons = distributions(name="meson", path=[str(site)])
    if any(Version(meson.version) >= _FIRST_MESON_WITH_SCHEMES for meson in mesons):
        return "[built-in options]\nnamingscheme = 'platform'\n"
    return ""
