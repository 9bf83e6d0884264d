"""Turns a backend's wheel into ours: tagged by its contents, with its libraries, in fixed bytes."""

import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from installer.sources import WheelFile
from packaging.utils import parse_wheel_filename

from lce_build.config.wheel_builds import WheelBuild
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import BuildError
from lce_build.system.files import write_atomically
from lce_build.verify import macho
from lce_build.verify.binaries import unpack_binaries
from lce_build.verify.binary import Binary
from lce_build.verify.python_api import is_module, uses_python
from lce_build.wheels.packing import Member, zip_wheel
from lce_build.wheels.repair import bundle, run_repair_command
from lce_build.wheels.sbom import sbom_of
from lce_build.wheels.third_party import ThirdParty, third_party_in
from lce_build.wheels.toolchain import Toolchain
from lce_build.wheels.workspace import Workspace


def finish_wheel(
    built: Path, code: Sequence[Binary], repair: str | None, workspace: Workspace, folder: Path
) -> tuple[Path, list[str]]:
    """Writes the finished wheel in `folder`, and returns it with what the user should know.

    `repair` is the project's own repair command.
    """
    toolchain, build = workspace.toolchain, workspace.toolchain.build
    modules = {
        binary.name: _module_name(binary.name, build) for binary in code if is_module(binary)
    }
    platform = ".".join(_platform_tags(code, build)) if code else "any"
    tag = f"{_python_tag(built, code, build)}-{platform}"
    wheel = _repack(built, tag, modules, toolchain.work / "tagged")
    own = {modules.get(binary.name, binary.name) for binary in code}
    if code and repair:
        wheel = run_repair_command(wheel, repair, workspace)
        code = code_in(wheel, toolchain)
    wheel = bundle(wheel, code, workspace, only_runtimes=repair is not None)
    found = third_party_in(code_in(wheel, toolchain) if code else [], own, workspace)
    notes = [
        f"it holds {name} without its licence. Have the build put that in "
        f"$LCE_BUILD_PREFIX/share/licenses/{name}/"
        for name in found.unlicensed
    ]
    notices = _notices(wheel, tag, found, workspace) if code else []
    return _repack(wheel, tag, {}, folder, notices), notes


def _notices(wheel: Path, tag: str, found: ThirdParty, workspace: Workspace) -> list[Member]:
    """Returns the licences and the SBOM, named as within the wheel's .dist-info folder."""
    members = [
        Member(f"licenses/{name}", path.read_bytes()) for name, path in found.licenses.items()
    ]
    if found.components:
        with WheelFile.open(wheel) as source:
            metadata = source.read_dist_info("METADATA").encode()
        name, lock = _renamed(wheel, tag), workspace.toolchain.lock
        sbom = sbom_of(name, metadata, found.components, workspace.package, lock)
        members.append(Member("sboms/lce-build.cdx.json", sbom))
    return members


def code_in(wheel: Path, toolchain: Toolchain) -> list[Binary]:
    return unpack_binaries(wheel, Path(tempfile.mkdtemp(dir=toolchain.work), "code"))


def _platform_tags(code: Sequence[Binary], build: WheelBuild) -> list[str]:
    """Returns the build's tags. For macOS, the project may have chosen another version."""
    if build.platform.system != "macos":
        return build.tags
    major, minor, _ = max(map(macho.minimum_os, code))
    # From macOS 11 on, installers know only tags that end in zero.
    return build.platform.tags_from((major + 1, 0) if major > 10 and minor else (major, minor))


def _python_tag(wheel: Path, code: Sequence[Binary], build: WheelBuild) -> str:
    """Returns the backend's Python and ABI tags, narrowed if the code supports less."""
    python, abi = wheel.stem.split("-")[-3:-1]
    if abi == "none" and not any(map(uses_python, code)):
        return f"{python}-none"
    is_stable = abi == "abi3" and not build.python.is_free_threaded
    return f"{python}-abi3" if is_stable else f"{build.python.tag}-{build.python.abi}"


def _module_name(name: str, build: WheelBuild) -> str:
    """Returns the name by which the target imports a module that may have the host's suffix."""
    host, own = (
        build.python.module_suffixes(platform)[0]
        for platform in (PLATFORMS[host_name()], build.platform)
    )
    if name.endswith(host):
        return name.removesuffix(host) + own
    is_windows = build.platform.system == "windows"
    return re.sub(r"(\.abi3)?\.so$|\.abi3\.pyd$", ".pyd", name) if is_windows else name


def _renamed(wheel: Path, tag: str) -> str:
    return "-".join([*wheel.stem.split("-")[:-3], tag]) + ".whl"


def _repack(
    wheel: Path, tag: str, renamed: dict[str, str], folder: Path, notices: Sequence[Member] = ()
) -> Path:
    name = _renamed(wheel, tag)
    tags = "".join(
        f"Tag: {expanded}\n" for expanded in sorted(map(str, parse_wheel_filename(name)[3]))
    )
    members, info = [], ""
    for member in _members(wheel):
        if re.fullmatch(r"[^/]+\.dist-info/WHEEL", member.name):
            info, fields = member.name.partition("/")[0], member.content.decode().strip()
            kept = [line for line in fields.splitlines() if not line.startswith("Tag:")]
            text = "".join(f"{line}\n" for line in kept) + tags
            if not tag.endswith("-any"):
                text = text.replace("Root-Is-Purelib: true", "Root-Is-Purelib: false")
            member = replace(member, content=text.encode())
        members.append(replace(member, name=renamed.get(member.name, member.name)))
    if not info:
        raise BuildError(f"the backend made {wheel.name}, which has no WHEEL file.")
    added = (replace(member, name=f"{info}/{member.name}") for member in notices)
    taken = {member.name for member in members}
    members += [member for member in added if member.name not in taken]
    members.sort(key=lambda member: (member.name.startswith(f"{info}/"), member.name))
    write_atomically(folder / name, zip_wheel(members, info))
    return folder / name


def _members(wheel: Path) -> Iterator[Member]:
    with zipfile.ZipFile(wheel) as archive:
        for entry in archive.infolist():
            # Meson installs MinGW's import library beside each module, and nothing links to those.
            is_spare = re.fullmatch(
                r"[^/]+\.dist-info/RECORD|.*\.cp3\w+-\w+\.dll\.(a|lib)", entry.filename
            )
            if not entry.is_dir() and not is_spare:
                yield Member(
                    entry.filename, archive.read(entry), bool(entry.external_attr >> 16 & 0o100)
                )
