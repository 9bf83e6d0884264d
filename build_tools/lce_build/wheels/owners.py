"""Finds the package that a library's file came from, and that package's licences."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from platform import freedesktop_os_release
from urllib.parse import quote

from packaging.utils import canonicalize_name

from lce_build.config.plan import Component
from lce_build.system.process import capture
from lce_build.toolchains.conda import LICENSES

_LICENSE_FILE = re.compile(r"(?i)(^|/)(licen[cs]es/|(licen[cs]e|copying|copyright|notice)[^/]*$)")


@dataclass(frozen=True)
class Owner:
    component: Component
    licenses: Mapping[str, Path]
    """Its licence files, by name."""


def conda_owner(file: Path, prefix: Path) -> Owner | None:
    if not file.is_relative_to(prefix):
        return None
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        if file.relative_to(prefix).as_posix() in record["files"]:
            name, version = record["name"], record["version"]
            details = (
                f"build={quote(record['build'])}&channel=conda-forge&subdir={record['subdir']}"
            )
            purl = f"pkg:conda/{name}@{{version}}?{details}"
            installed = {
                each: prefix / each for each in record["files"] if _LICENSE_FILE.search(each)
            }
            component = Component(name, record.get("license", ""), purl, version, None, ())
            return Owner(component, files_in(prefix / LICENSES / name) or installed)
    return None


def python_owner(file: Path, site: Path) -> Owner | None:
    """Looks among the build requirements, by folder: no RECORD lists the target's NumPy files."""
    if not file.is_relative_to(site):
        return None
    top = file.relative_to(site).parts[0]
    for package in sorted(distributions(path=[str(site)]), key=lambda each: each.name):
        if any(each.parts[0] == top for each in package.files or ()):
            name, metadata = canonicalize_name(package.name), package.metadata
            expression = (metadata.get_all("License-Expression") or [""])[0]
            purl = f"pkg:pypi/{name}@{{version}}"
            texts = {
                each.as_posix().partition("/")[2].removeprefix("licenses/"): site / each
                for each in package.files or ()
                if each.parts[0].endswith(".dist-info") and _LICENSE_FILE.search(each.as_posix())
            }
            return Owner(Component(name, expression, purl, package.version, None, ()), texts)
    return None


def debian_owner(file: Path) -> Owner | None:
    if not shutil.which("dpkg-query"):
        return None
    # A package may know /usr/lib as /lib, which is a link to it.
    found = capture(["dpkg-query", "--search", file, str(file).removeprefix("/usr")]).stdout
    if not (package := re.search(r"(?m)^([\w.+-]+)(:\w+)?: /", found)):
        return None
    name, fields = package[1], "--showformat=${Version} ${Architecture}"
    shown = capture(["dpkg-query", "--show", fields, name + (package[2] or "")])
    version, cpu = shown.stdout.split()
    purl = f"pkg:deb/{freedesktop_os_release()['ID']}/{quote(name)}@{{version}}?arch={cpu}"
    notice = Path("/usr/share/doc", name, "copyright")
    text = notice.read_text(encoding="utf-8", errors="replace") if notice.is_file() else ""
    # It only points to the text of a common licence.
    common = map(Path, re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text))
    texts = {path.name: path for path in [notice, *common] if path.is_file()}
    return Owner(Component(name, "", purl, version, None, ()), texts)


def files_in(folder: Path) -> dict[str, Path]:
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path for path in paths}
