"""Tools from Debian's packages, for systems that conda-forge lacks. They are only unpacked.

python-debian is imported late, since a build of the engine by pip has only py-rattler.
"""

import lzma
import os
import re
import shutil
import tarfile
import urllib.request
from collections.abc import Sequence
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
    """Pins the packages that `requires` names, and no dependency, since most are never loaded."""
    from debian.deb822 import Packages

    if host not in _ARCHITECTURES:
        raise UsageError(f"Debian has no packages for '{host}'. {suggest(host, _ARCHITECTURES)}")
    # The index supplies the hashes, so it must not travel in the clear.
    mirror = _chosen_mirror() or _system_mirror().replace("http:", "https:", 1)
    url = f"{mirror}/dists/{_RELEASE}/main/binary-{_ARCHITECTURES[host]}/Packages.xz"
    try:
        with urllib.request.urlopen(url, timeout=_INDEX_SECONDS) as reply:
            index = lzma.decompress(reply.read()).decode()
    except (OSError, ValueError, lzma.LZMAError) as error:
        raise BuildError(f"cannot read {url}: {error}. Check {_MIRROR_VARIABLE}.") from None
    stanzas = Packages.iter_paragraphs(index, _FIELDS, use_apt_pkg=False)
    found = {
        stanza["Package"]: Package(*(stanza[field] for field in _FIELDS))
        for stanza in stanzas
        if stanza["Package"] in requires
    }
    if missing := sorted({*requires} - found.keys()):
        raise BuildError(f"Debian {_RELEASE} has no {missing[0]} for {host}. Correct its name.")
    return [found[name] for name in sorted(requires)]


def install(
    packages: Sequence[Package], host: str, downloads: Path, root: Path, progress: Progress
) -> None:
    from debian.debfile import DebError, DebFile

    remedy = f"set {_MIRROR_VARIABLE} to a mirror that has this file, or run `lce-build lock`"
    mirror = Mirror(_chosen_mirror() or _system_mirror(), remedy)
    for archive in download_all(mirror, packages, downloads, progress):
        progress.detail = f"unpacking {archive.name}"
        try:
            with archive.open("rb") as file, DebFile(fileobj=file).data.tgz() as files:
                # An absolute link would lead to this machine's own files.
                inside = (member for member in files if not member.linkname.startswith("/"))
                files.extraction_filter = getattr(tarfile, "data_filter", None)  # From 3.11.4 on.
                files.extractall(root, inside)
        except DebError as error:
            raise BuildError(f"cannot unpack {archive.name}: {error}. Pin another.") from None
