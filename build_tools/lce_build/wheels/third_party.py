"""Works out whose code a wheel holds besides the project's, from what was linked and bundled."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from lce_build.config.plan import Component
from lce_build.platforms.host import host_name
from lce_build.system.cache import cache_folder
from lce_build.system.files import sha256_of
from lce_build.toolchains.gcc import gcc_for
from lce_build.toolchains.gcc_notices import gcc_components, gcc_notices
from lce_build.toolchains.zig_notices import zig_components, zig_notices
from lce_build.verify.binary import Binary
from lce_build.wheels.bazel_runtimes import CXX_MARK
from lce_build.wheels.owners import Owner, conda_owner, debian_owner, files_in, python_owner
from lce_build.wheels.repair import search_folders
from lce_build.wheels.toolchain import Toolchain
from lce_build.wheels.workspace import Workspace

# auditwheel and delvewheel add a digest to the name of each library that they bundle.
_DIGEST = re.compile(r"-([0-9a-f]{8}|[0-9a-f]{32})(?=\.)")
# Other archives of GCC's, and the library whose sources they are made from.
_PARTS_OF = {"libgcc_eh": "libgcc", "libgcov": "libgcc", "libsupc++": "libstdc++"}
_PARTS_OF |= {"libstdc++fs": "libstdc++", "libstdc++exp": "libstdc++"}


@dataclass
class ThirdParty:
    components: list[Component] = field(default_factory=list)
    licenses: dict[str, Path] = field(default_factory=dict)
    """By their names within the wheel's folder of licences."""
    unlicensed: list[str] = field(default_factory=list)
    """The components for which no licence's text was found."""


def third_party_in(
    code: Sequence[Binary], own: Collection[str], workspace: Workspace
) -> ThirdParty:
    """Describes a repaired wheel's `code`. `own` names the binaries that the backend put in it."""
    toolchain, found = workspace.toolchain, ThirdParty()
    inputs = toolchain.link_inputs()
    files = {file for file in inputs if _is_archive(file) and not _is_own(file, workspace)}
    files |= {*_shared_libraries(code, own, inputs, workspace)}
    runtimes, owners = list[Path](), dict[str, Owner]()
    for file in sorted(files):
        if owner := _owner_of(file, toolchain):
            owners[owner.component.name] = owner
        else:
            runtimes.append(file)
    has_run_bazel = toolchain.bazel_folder.exists()  # Its links are not listed.
    if has_run_bazel and any(CXX_MARK in binary.path.read_bytes() for binary in code):
        runtimes.append(Path("libstdc++" if toolchain.build.platform.gcc_triple else "libc++"))
    if inputs or has_run_bazel:
        found.components, texts = _describe_runtimes(runtimes, toolchain)
        found.licenses = {f"toolchain/{name}": path for name, path in texts.items()}
    supplied = toolchain.prefixes[0] / "share/licenses"
    for name, owner in sorted(owners.items()):
        # A package of `libraries` may have the name of a runtime, which it then replaces.
        found.components = [each for each in found.components if each.name != name]
        found.components.append(owner.component)
        texts = files_in(supplied / name) or files_in(supplied / name.removeprefix("lib"))
        texts |= owner.licenses
        found.licenses |= {f"bundled/{name}/{each}": path for each, path in texts.items()}
        if not texts:
            found.unlicensed.append(name)
    return found


def _is_archive(file: Path) -> bool:
    if not file.is_file():  # The build has tidied up.
        return file.suffix in (".a", ".lib")
    with file.open("rb") as content:
        return content.read(8) in (b"!<arch>\n", b"!<thin>\n")


def _is_own(file: Path, workspace: Workspace) -> bool:
    """Tells whether the backend made a library itself, or it is Python's import library."""
    folders = [workspace.top, *(workspace.toolchain.work / name for name in ("tmp", "python"))]
    return any(map(file.is_relative_to, folders)) and file not in workspace.prebuilt


def _shared_libraries(
    code: Sequence[Binary], own: Collection[str], inputs: Sequence[Path], workspace: Workspace
) -> Iterator[Path]:
    """Yields the original of each shared library that has been copied into the wheel."""
    folders = dict.fromkeys([*search_folders(workspace), *(file.parent for file in inputs)])
    known: dict[str, list[Path]] = {}
    for folder in folders:
        for file in filter(Path.is_file, folder.glob("*")):
            known.setdefault(file.name.lower(), []).append(file.resolve())
    for binary in code:
        name = binary.file_name.lower()
        if binary.name in own:
            # The backend may have copied one, and changed its search path.
            digest = sha256_of(binary.path)
            copied = (f for f in known.get(name, ()) if f in inputs or sha256_of(f) == digest)
            yield from (file for file in copied if not _is_own(file, workspace))
            continue
        added = [*_DIGEST.finditer(name)][-1:]
        plain = name[: added[0].start()] + name[added[0].end() :] if added else name
        candidates = known.get(plain, []) + known.get(name, [])
        same = [file for file in candidates if added and sha256_of(file).startswith(added[0][1])]
        is_by_name = binary.platform.startswith("windows") or not added
        yield next(iter(same or (candidates if is_by_name else ())), Path(plain))


def _owner_of(file: Path, toolchain: Toolchain) -> Owner | None:
    """Returns None for a runtime of the toolchain."""
    for folder in toolchain.prefixes[1:]:
        root = folder.parent if toolchain.build.platform.system == "windows" else folder
        if owner := conda_owner(file, root):
            return owner
    if file.is_relative_to(cache_folder("tools")):
        return None
    site = next(toolchain.venv.glob("lib/python*/site-packages"))
    if owner := python_owner(file, site) or (debian_owner(file) if file.is_absolute() else None):
        return owner
    name = file.name.partition(".")[0]
    said = (
        f"{file.name} came from no package, so lce-build knows neither its version nor its licence."
    )
    component = Component(name, "", f"pkg:generic/{quote(name)}", None, said, ())
    return Owner(component, {})


def _describe_runtimes(
    files: Sequence[Path], toolchain: Toolchain
) -> tuple[list[Component], dict[str, Path]]:
    """Returns the components and the licences of `files`, and of what every link adds."""
    build, platform = toolchain.build, toolchain.build.platform
    if not platform.gcc_triple:
        has_cxx = any(file.name.startswith("libc++") for file in files)
        version = toolchain.lock.tool("zig").packages_for(host_name())[0].version
        components = zig_components(version, platform, has_cxx=has_cxx)
        return components, zig_notices(platform, has_cxx=has_cxx)
    gcc = gcc_for(toolchain.lock, platform, build.oldest_system)
    of_glibc = [file for file in files if file.is_relative_to(gcc.sysroot.resolve())]
    stems = {file.name.partition(".")[0] for file in files if file not in of_glibc}
    names = {_PARTS_OF.get(stem, stem) for stem in stems}
    features = (gcc.sysroot / "usr/include/features.h").read_text(encoding="utf-8")
    minor = int(re.findall(r"define\s+__GLIBC_MINOR__\s+(\d+)", features)[0])
    *components, glibc = gcc_components(gcc, platform, names)
    glibc = replace(glibc, version=f"2.{minor}")  # That of this wheel's sysroot.
    texts = gcc_notices(names)
    if any("_nonshared" not in file.name for file in of_glibc):
        glibc = replace(glibc, description="Linked statically.")
        texts["glibc.txt"] = gcc_notices(["libquadmath"])["libquadmath.txt"]  # The LGPL 2.1.
    return [*components, glibc], texts
