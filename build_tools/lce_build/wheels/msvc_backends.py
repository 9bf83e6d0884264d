"""Has setuptools and Meson treat a Windows build as they do with MSVC."""

from importlib.metadata import distributions
from pathlib import Path

from packaging.version import Version

from lce_build.wheels import msvc_setuptools
from lce_build.wheels.plug_ins import install_plug_in

_FIRST_MESON_WITH_SCHEMES = Version("1.10")


def adapt(site: Path) -> str:
    """Installs setuptools' plug-in in a build environment, and returns more of Meson's file."""
    install_plug_in(msvc_setuptools, site)
    mesons = distributions(name="meson", path=[str(site)])
    if any(Version(meson.version) >= _FIRST_MESON_WITH_SCHEMES for meson in mesons):
        return "[built-in options]\nnamingscheme = 'platform'\n"
    return ""
