"""Downloads pinned files side by side, and checks each against its hash."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import rattler
from rattler import package_streaming

from lce_build.config.tool_lock import Package
from lce_build.system.console import Progress
from lce_build.system.disks import raise_if_disk_error
from lce_build.system.errors import BuildError

_PARALLEL_DOWNLOADS = 6
_STALL_SECONDS = 120


@dataclass(frozen=True)
class Mirror:
    url: str
    remedy: str
    """How to choose another, to follow "Check it, or"."""


def download_all(
    mirror: Mirror, packages: Sequence[Package], downloads: Path, progress: Progress
) -> list[Path]:
    return asyncio.run(_download_all(mirror, packages, downloads, progress))


async def _download_all(
    mirror: Mirror, packages: Sequence[Package], downloads: Path, progress: Progress
) -> list[Path]:
    client = rattler.Client.default_client()
    slots = asyncio.Semaphore(_PARALLEL_DOWNLOADS)

    async def download(package: Package) -> Path:
        archive = downloads / package.file_name
        if not archive.exists():
            async with slots:
                await _download(client, mirror, package, archive)
        package.check(archive)
        return archive

    tasks = [asyncio.create_task(download(package)) for package in packages]
    try:
        await _watch(tasks, mirror, downloads, progress)
        return [task.result() for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _watch(
    tasks: list[asyncio.Task[Path]], mirror: Mirror, downloads: Path, progress: Progress
) -> None:
    """Waits for all the downloads, or for the first failure or a stall."""
    received = idle_seconds = 0
    while True:
        done, pending = await asyncio.wait(tasks, timeout=1, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()
        if not pending:
            return
        before, received = received, sum(path.stat().st_size for path in downloads.iterdir())
        idle_seconds = idle_seconds + 1 if received == before else 0
        if idle_seconds >= _STALL_SECONDS:
            raise BuildError(f"{mirror.url} sent nothing for {idle_seconds} s. Try again.")
        progress.detail = f"downloaded {len(done)} of {len(tasks)} packages, {received >> 20} MiB"


async def _download(
    client: rattler.Client, mirror: Mirror, package: Package, archive: Path
) -> None:
    url = f"{mirror.url}/{package.file}"
    draft = archive.with_name(f"{archive.name}.partial")
    try:
        await package_streaming.download_to_path(client, url, draft)
    except Exception as error:
        raise_if_disk_error(error, draft.parent)
        raise BuildError(
            f"cannot download {url}\n    {error}\nA tool's first use needs the network. Check it, "
            f"or {mirror.remedy}."
        ) from None
    draft.replace(archive)
