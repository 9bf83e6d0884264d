"""Tools from Debian's packages, for systems that conda-forge lacks. They are only unpacked.

python-debian is imported late, since a build of the engine by pip has only py-rattler.
"""

import functools
import lzma
import os
import re
import shutil
import tarfile
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path

from lce_build.config.tool_lock import Package
from lce_build.platforms.table import PLATFORMS
from lce_build.system.console import Progress
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.process import capture
from lce_build.toolchains.downloads import Mirror, download_all

# A mirror drops a file once it is superseded, which no longer happens in this release.
_RELEASE = "bookworm"
_ARCHITECTURES = {name: row.debian for name, row in PLATFORMS.items() if row.debian}
_MIRROR_VARIABLE = "DEBIAN_MIRROR"
_APT_DEFAULTS = Path("/usr/share/python-apt/templates/Debian.info")
_INDEX_SECONDS = 120
_SOURCE = "src:"
_FIELDS = ["Package", "Version", "Filename", "SHA256"]


def _chosen_mirror() -> str:
    return os.environ.get(_MIRROR_VARIABLE, "").strip().rstrip("/")


def _system_mirror() -> str:
    """The mirror that apt uses on Debian, or knows of on Ubuntu."""
    known = ""
    if shutil.which("apt-get"):
        query = ["indextargets", "--format", "BaseURI: $(REPO_URI)", "Label: Debian"]
        known = capture(["apt-get", *query]).stdout
    if _APT_DEFAULTS.is_file():
        known += _APT_DEFAULTS.read_text(encoding="utf-8")
    if found := re.search(r"^BaseURI: (http\S+)", known, re.MULTILINE):
        return found[1].rstrip("/")
    raise BuildError(
        f"this machine knows no Debian mirror. Set {_MIRROR_VARIABLE} to the URL of one: the "
        "folder that holds dists/ and pool/."
    )


def resolve(requires: Sequence[str], host: str) -> list[Package]:
    """Pins the packages that `requires` names, and no dependency, since most are never loaded.

    NAME/RELEASE is a package of another release, and src:NAME is its authors' source archive.
    """
    if host not in _ARCHITECTURES:
        raise UsageError(f"Debian has no packages for '{host}'. {suggest(host, _ARCHITECTURES)}")
    # The index supplies the hashes, so it must not travel in the clear.
    mirror = _chosen_mirror() or _system_mirror().replace("http:", "https:", 1)
    index = functools.cache(_read_index)

    def pin(requirement: str) -> Package:
        name, _, release = requirement.partition("/")
        folder = f"{mirror}/dists/{(release := release or _RELEASE)}/main"
        if name.startswith(_SOURCE):
            found = _source_archive(
                name.removeprefix(_SOURCE), index(f"{folder}/source/Sources.xz")
            )
        else:
            found = _package(name, index(f"{folder}/binary-{_ARCHITECTURES[host]}/Packages.xz"))
        if not found:
            raise BuildError(f"Debian {release} has no {name} for {host}. Correct its name.")
        return found

    return list(map(pin, sorted(requires)))


def _read_index(url: str) -> dict[str, str]:
    """Returns the stanza of each package. They are too many to parse them all."""
    try:
        with urllib.request.urlopen(url, timeout=_INDEX_SECONDS) as reply:
            stanzas = lzma.decompress(reply.read()).decode().split("\n\n")
    except (OSError, ValueError, lzma.LZMAError) as error:
        raise BuildError(f"cannot read {url}: {error}. Check {_MIRROR_VARIABLE}.") from None
    return {name[1]: text for text in stanzas if (name := re.search(r"(?m)^Package: (\S+)", text))}


def _package(name: str, index: Mapping[str, str]) -> Package | None:
    from debian.deb822 import Packages

    return Package(*map(Packages(index[name]).__getitem__, _FIELDS)) if name in index else None


def _source_archive(name: str, index: Mapping[str, str]) -> Package | None:
    from debian.deb822 import Sources

    stanza = Sources(index.get(name, ""))
    for file in stanza.get("Checksums-Sha256", []):
        if match := re.fullmatch(r".*_(.*)\.orig\.tar\.\w+", file["name"]):
            return Package(name, match[1], f"{stanza['Directory']}/{match[0]}", file["sha256"])
    return None


def install(
    packages: Sequence[Package], host: str, downloads: Path, root: Path, progress: Progress
) -> None:
    from debian.debfile import DebError, DebFile

    remedy = f"set {_MIRROR_VARIABLE} to a mirror that has this file, or run `lce-build lock`"
    mirror = Mirror(_chosen_mirror() or _system_mirror(), remedy)
    for archive in download_all(mirror, packages, downloads, progress):
        progress.detail = f"unpacking {archive.name}"
        is_package = archive.suffix == ".deb"
        try:
            with (
                archive.open("rb") as file,
                DebFile(fileobj=file).data.tgz() if is_package else tarfile.open(archive) as files,
            ):
                # An absolute link would lead to this machine's own files.
                inside = (member for member in files if not member.linkname.startswith("/"))
                files.extraction_filter = getattr(tarfile, "data_filter", None)  # From 3.11.4 on.
                files.extractall(root if is_package else root / "src", inside)
        except (DebError, tarfile.TarError) as error:
            raise BuildError(f"cannot unpack {archive.name}: {error}. Pin another.") from None
