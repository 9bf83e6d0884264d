"""What conda-forge's Bazel needs in order to run offline, from any path."""

import os
import re
import shutil
import time
from pathlib import Path

from lce_build.build.drivers.bazel_hook import YEAR_SECONDS
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import UsageError
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import capture
from lce_build.toolchains.zig import BAZEL_MODULE

_TOOLCHAINS = "lce_toolchains"
OUR_DEPENDENCY = f'bazel_dep(name = "{_TOOLCHAINS}")'
# Bazel's built-in module depends on these. Its native C++ rules use none of them.
_UNUSED_MODULES = (
    "apple_support",
    "buildozer",
    "protobuf",
    "rules_cc",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "zlib",
)
_PLATFORMS_MODULE = """\
module(name = "platforms", compatibility_level = 1)
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
"""

_LATIN1_LOCALE = "en_US.ISO-8859-1"
_LOCALE_SOURCE = """\
LC_CTYPE
END LC_CTYPE
LC_COLLATE
order_start forward
UNDEFINED
order_end
END LC_COLLATE
"""


def user_root(prefix: Path) -> Path:
    """Bazel's helpers lie unpacked here, and find their libraries from nowhere else."""
    return prefix / "share" / "bazel"


def install_base(prefix: Path) -> Path:
    return next(user_root(prefix).glob("install/*/A-server.jar")).parent


def offline_modules(prefix: Path) -> list[Path]:
    """A local folder for each module that Bazel 7 would otherwise fetch from its registry."""

    def write(folder: Path) -> None:
        for name in _UNUSED_MODULES:
            (folder / name).mkdir()
            (folder / name / "MODULE.bazel").write_text(f'module(name = "{name}")\n')
            (folder / name / "BUILD").touch()
        platforms = shutil.copytree(install_base(prefix) / "platforms", folder / "platforms")
        (platforms / "MODULE.bazel").write_text(_PLATFORMS_MODULE)

    key = fingerprint(prefix.name, _UNUSED_MODULES, _PLATFORMS_MODULE, "BUILD")
    modules = fill_once(cache_folder("bazel") / f"modules-{key}", write)
    return [modules / name for name in (*_UNUSED_MODULES, "platforms")]


def toolchains_module() -> Path:
    """A copy, since an installer may drop the script's mode, and Bazel wants a plain path."""

    def copy(folder: Path) -> None:
        shutil.copytree(BAZEL_MODULE, folder / _TOOLCHAINS)
        (folder / _TOOLCHAINS / "zig.sh").chmod(0o755)

    key = fingerprint(*map(sha256_of, sorted(BAZEL_MODULE.iterdir())))
    return fill_once(cache_folder("bazel") / f"toolchains-{key}", copy) / _TOOLCHAINS


def module_text(workspace: Path) -> str:
    """Returns MODULE.bazel, and the files that it includes."""
    text = _text_of(workspace / "MODULE.bazel")
    labels = re.findall(r"""(?m)^include\(\s*["']//([^"']*)""", text)
    included = (workspace / label.replace(":", "/").lstrip("/") for label in labels)
    return "\n".join([text, *map(_text_of, included)])


def has_workspace_rules(workspace: Path) -> bool:
    """Whether the project still loads some dependencies from a WORKSPACE file."""
    files = [workspace / name for name in ("WORKSPACE.bzlmod", "WORKSPACE.bazel", "WORKSPACE")]
    if module_text(workspace).replace(OUR_DEPENDENCY, "").strip():
        files = files[:1]  # Beside a module, the other two are for older Bazels.
    return any(re.search(r"(?m)^(?!workspace\b)\w+\(", _text_of(file)) for file in files)


def _text_of(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def needs_the_registry(workspace: Path) -> bool:
    """Another module may really use those for which `offline_modules` has empty stand-ins."""
    text = module_text(workspace)
    used = {*re.findall(r"""(?m)^[^#\n]*\bbazel_dep\([^)]*?\bname\s*=\s*["']([\w.-]+)""", text)}
    return bool(used - {_TOOLCHAINS, "platforms"})


def postdate_installation(prefix: Path) -> None:
    """Bazel calls its own files corrupt unless they are dated over nine years ahead.

    The package dates them ten years after it was built, so a pin would expire within a year.
    """
    base = install_base(prefix)
    now = time.time()
    if (base / "A-server.jar").stat().st_mtime > now + 9.25 * YEAR_SECONDS:
        return
    # The jar goes last, since it stands for the rest.
    for path in sorted(base.rglob("*"), key=lambda path: path.name == "A-server.jar"):
        os.utime(path, (now, now + 10 * YEAR_SECONDS))


def locale_variables(*paths: Path) -> dict[str, str]:
    """What Bazel needs in its environment to open `paths`.

    It treats paths as Latin-1, and garbles any that is not ASCII unless the system has that
    locale. Few do, so a minimal one is compiled into the cache.
    """
    if all(str(path).isascii() for path in paths):
        return {}

    def compile_locale(folder: Path) -> None:
        characters = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(256))
        header = "<code_set_name> ISO-8859-1\n<escape_char> /\n"
        (folder / "charmap").write_text(f"{header}CHARMAP\n{characters}END CHARMAP\n")
        (folder / "source").write_text(_LOCALE_SOURCE)
        if localedef := shutil.which("localedef"):
            # It exits 1 over the categories left to their defaults, so judge by its output.
            arguments = ["--force", "-f", "./charmap", "-i", "./source", f"./{_LATIN1_LOCALE}"]
            capture([localedef, *arguments], cwd=folder)
        if not (folder / _LATIN1_LOCALE / "LC_CTYPE").exists():
            raise UsageError(
                "Bazel needs a Latin-1 locale for paths that are not ASCII, and localedef is "
                "missing or failed. Install it, or keep the checkout and LCE_BUILD_CACHE in ASCII "
                "paths."
            )

    locales = fill_once(cache_folder("bazel") / "locale", compile_locale)
    return {"LOCPATH": str(locales), "LC_ALL": _LATIN1_LOCALE}
