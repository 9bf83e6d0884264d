"""Builds popular packages from their unmodified sdists, and prints a table of the outcomes."""

import json
import subprocess
import sys
import tarfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchmarks.wheels.published import download
from lce_build.config.tool_lock import Tool
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.toolchains import debian
from lce_build.toolchains.provision import provision

TARGETS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-arm64")
LCE_BUILD = (sys.executable, "-m", "lce_build")
_BACKENDS = {b"mesonpy": "meson-python", b"scikit_build_core": "scikit-build-core"}


@dataclass(frozen=True)
class Package:
    version: str
    targets: Sequence[str] | None
    """The only ones that it is built for, if it is not for all."""
    debian_sources: Sequence[str]
    settings: dict[str, Any]


def listed() -> dict[str, Package]:
    packages = {}
    text = Path(__file__).with_name("packages.yaml").read_bytes()
    for pin, entry in yaml.safe_load(text).items():
        (name, version), settings = pin.split("=="), dict(entry)
        targets, sources = settings.pop("targets", None), settings.pop("debian_sources", ())
        packages[name] = Package(version, targets, sources, settings)
    return packages


def sdist_of(name: str, version: str) -> Path:
    return download(f"{name}-{version}.tar.gz")


def survey(names: Sequence[str], targets: Sequence[str], python: str, output: Path) -> None:
    packages, rows, passed, tried = listed(), [], 0, 0
    for name in names:
        if name not in packages:
            raise UsageError(f"packages.yaml has no '{name}'. {suggest(name, packages)}")
    for name in names or packages:
        package, started = packages[name], time.monotonic()
        sdist = sdist_of(name, package.version)
        wanted = [target for target in targets if target in (package.targets or targets)]
        results = _build(sdist, package, wanted, python, output / name) if wanted else {}
        passed += sum(not result["failure"] for result in results.values())
        tried += len(results)
        cells = [f"{name} {package.version}", _backend_of(sdist)]
        cells += [_cell(results[target]) if target in results else "" for target in targets]
        rows.append("| " + " | ".join(cells) + " |")
        print(f"{rows[-1]} {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
    print("| " + " | ".join(["Package", "Backend", *targets]) + " |")
    print("|---" * (len(targets) + 2) + "|", *rows, sep="\n")
    print(f"\n{passed} of {tried} wheels built and passed. See {output}.")
    if passed < tried:
        raise BuildError("each failure is in the build.log of its package.")


def _build(
    sdist: Path, package: Package, targets: Sequence[str], python: str, folder: Path
) -> dict[str, dict[str, Any]]:
    folder.mkdir(parents=True, exist_ok=True)
    settings = dict(package.settings)
    if package.debian_sources:
        sources = {"SOURCES": str(_debian_sources(package.debian_sources))}
        settings["environment"] = {**settings.get("environment", {}), **sources}
    config = folder / "release.yaml"
    config.write_text(yaml.safe_dump({"version": 1, **({"wheels": settings} if settings else {})}))
    options = [f"--config={config}", f"--python={python}", f"--target={','.join(targets)}"]
    with (folder / "build.log").open("wb") as log:
        command = [*LCE_BUILD, "wheel", str(sdist), f"--output={folder}", *options, "--json"]
        printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=log).stdout
    results = {each["target"]: each for each in json.loads(printed or "{}").get("wheels", [])}
    return {target: results.get(target, {"failure": "not built"}) for target in targets}


def _debian_sources(names: Sequence[str]) -> Path:
    requires = tuple(f"src:{name}" for name in names)
    hosts = {"linux-x86_64": tuple(debian.resolve(requires, "linux-x86_64"))}
    return provision(Tool("sources", "debian", requires, "src", hosts)).entry


def _cell(result: dict[str, Any]) -> str:
    if result["failure"]:
        return "**failed**: " + str(result["failure"]).splitlines()[0].replace("|", "\\|")
    return f"{result['method']}, tested" if result["tested"] else str(result["method"])


def _backend_of(sdist: Path) -> str:
    with tarfile.open(sdist) as archive:
        top = archive.getnames()[0].partition("/")[0]
        has_file = f"{top}/pyproject.toml" in archive.getnames()
        file = archive.extractfile(f"{top}/pyproject.toml") if has_file else None
        text = file.read() if file else b""
    return next((name for mark, name in _BACKENDS.items() if mark in text), "setuptools")
