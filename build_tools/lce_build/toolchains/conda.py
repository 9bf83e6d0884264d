"""Tools from conda-forge. py-rattler does the work, so no conda need be installed."""

import asyncio
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import rattler
from rattler import package_streaming

from lce_build.config.tool_lock import ANY_HOST, Package
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import Progress, step
from lce_build.system.disks import raise_if_disk_error, temporary_folder
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.files import fingerprint
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.downloads import Mirror, download_all

_CHANNEL = "conda-forge"
MIRROR_VARIABLE = "CONDA_CHANNEL_ALIAS"
LICENSES = "licenses"
"""The folder of a prefix that has a folder of licence files for each package."""

# The oldest of each system that its packages must run on.
_SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "macos": {"__unix": "0", "__osx": "13.0"},
    "windows": {"__win": "10"},
}
_HOSTS = {name: (row.conda, _SYSTEMS[row.system]) for name, row in PLATFORMS.items() if row.conda}
_HOSTS[ANY_HOST] = _HOSTS["linux-x86_64"]  # Headers are the same in every system's package.


def _channel_url() -> str:
    if alias := os.environ.get(MIRROR_VARIABLE, "").strip():
        return f"{alias.rstrip('/')}/{_CHANNEL}"
    return rattler.Channel(_CHANNEL).base_url.rstrip("/")


def mirror() -> Mirror:
    return Mirror(_channel_url(), f"set {MIRROR_VARIABLE} to a mirror that serves {_CHANNEL}")


def libraries_for(
    requires: Sequence[str],
    platform: Platform,
    oldest: tuple[int, int],
    adapt: Callable[[Path], None] | None = None,
    adapted_for: str = "",
) -> Path:
    """Returns a prefix with a target's builds of some packages, resolved once and not pinned.

    `adapt` changes a new prefix. One is kept for each value of `adapted_for`.
    """
    if not platform.conda:
        raise BuildError(f"{_CHANNEL} has no `libraries` for {platform.name}. Use `before_build`.")
    glibc = ".".join(map(str, oldest)) if platform.system == "linux" else None

    def install(root: Path) -> None:
        with step(f"Installing {', '.join(requires)} for {platform.name}") as progress:
            packages = resolve_prefix(requires, platform.name, glibc)
            with scratch_folder(cache_folder("downloads")) as downloads:
                install_prefix(packages, platform.name, downloads, root, progress)
            if adapt:
                adapt(root)

    name = f"libraries-{fingerprint(platform.name, glibc, LICENSES, adapted_for, *requires)}"
    return fill_once(cache_folder("tools") / name, install)


def resolve_prefix(requires: Sequence[str], host: str, glibc: str | None = None) -> list[Package]:
    """The packages that satisfy `requires` on `host`, with all their dependencies.

    `!NAME==VERSION` names a dependency to go without.
    """
    if host not in _HOSTS:
        raise UsageError(f"cannot pin conda packages for '{host}'. {suggest(host, _HOSTS)}")
    subdir, system = _HOSTS[host]
    system = {**system, "__glibc": glibc} if glibc else system
    system = system | dict(spec[1:].split("==") for spec in requires if spec.startswith("!"))
    virtual_packages = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            solving = rattler.solve(
                [_channel_url()],
                [spec for spec in requires if not spec.startswith("!")],
                gateway=rattler.Gateway(cache_dir=Path(scratch)),
                platforms=[rattler.Subdir(subdir), rattler.Subdir("noarch")],
                virtual_packages=virtual_packages,
            )
            records = asyncio.run(solving)
    except Exception as error:  # py-rattler's errors share no narrower base.
        raise_if_disk_error(error, temporary_folder())
        raise BuildError(f"cannot resolve {', '.join(requires)} for {host}: {error}") from None
    return sorted(map(_package_of, records), key=lambda package: package.name)


def resolve_headers(requires: Sequence[str], host: str) -> list[Package]:
    """Pins only the packages that `requires` names, since headers need no libraries."""
    packages = resolve_prefix(requires, host)
    names = {rattler.MatchSpec(spec).name.normalized for spec in requires}
    return [package for package in packages if package.name in names]


def _package_of(record: rattler.RepoDataRecord) -> Package:
    if record.sha256 is None:
        raise BuildError(
            f"{_CHANNEL} gives no SHA-256 for {record.file_name}. Pin another version."
        )
    file = f"{record.subdir}/{record.file_name}"
    return Package(record.name.normalized, str(record.version), file, record.sha256.hex())


def install_prefix(
    packages: Sequence[Package], host: str, downloads: Path, root: Path, progress: Progress
) -> None:
    async def link(archives: list[Path], unpacked: Path) -> None:
        records = [await rattler.RepoDataRecord.from_package_archive(path) for path in archives]
        await rattler.install(
            records,
            root,
            cache_dir=unpacked,
            platform=rattler.Subdir(_HOSTS[host][0]),
            execute_link_scripts=False,
            show_progress=False,
        )

    archives = download_all(mirror(), packages, downloads, progress)
    progress.detail = f"unpacking {len(archives)} packages"
    with tempfile.TemporaryDirectory(dir=downloads, ignore_cleanup_errors=True) as scratch:
        try:
            asyncio.run(link(archives, Path(scratch)))
        except Exception as error:
            raise_if_disk_error(error, root)
            raise BuildError(f"cannot unpack into {root}: {error}") from None
        for folder in Path(scratch).glob("*/info/licenses"):
            name = json.loads(folder.with_name("index.json").read_bytes())["name"]
            shutil.copytree(folder, root / LICENSES / name)


def install_headers(
    packages: Sequence[Package], host: str, downloads: Path, root: Path, progress: Progress
) -> None:
    archives = download_all(mirror(), packages, downloads, progress)
    for package, archive in zip(packages, archives, strict=True):
        with tempfile.TemporaryDirectory(dir=downloads) as scratch:
            try:
                package_streaming.extract(archive, Path(scratch))
            except Exception as error:
                raise_if_disk_error(error, downloads)
                raise BuildError(f"cannot unpack {archive}: {error}") from None
            kept = {"include": "include", "info/licenses": f"{LICENSES}/{package.name}"}
            for source, destination in kept.items():
                if Path(scratch, source).is_dir():
                    shutil.copytree(Path(scratch, source), root / destination, dirs_exist_ok=True)
