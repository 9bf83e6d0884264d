"""The licences that must go with a statically linked program."""

from collections.abc import Collection

from lce_build.config.plan import Plan
from lce_build.config.tool_lock import SHIPPED
from lce_build.platforms.table import Platform

_IN_EVERY_PROGRAM = ("zig", "libcxx", "libcxxabi", "libunwind")
_C_LIBRARIES = {"linux": "musl", "windows": "mingw-w64"}


def program_notices(plan: Plan, targets: Collection[Platform]) -> dict[str, bytes]:
    """Returns the project's licences by name, and those of the runtimes that they leave out."""
    own = {file.relative_to(plan.root).as_posix(): file.read_bytes() for file in plan.license_files}
    known = [text.split() for text in own.values()]
    systems = sorted({target.system for target in targets} & _C_LIBRARIES.keys())
    texts = {
        f"toolchain/{name}.txt": (SHIPPED / f"toolchains/licenses/{name}.txt").read_bytes()
        for name in [*_IN_EVERY_PROGRAM, *map(_C_LIBRARIES.get, systems)]
    }
    return own | {name: text for name, text in texts.items() if text.split() not in known}
