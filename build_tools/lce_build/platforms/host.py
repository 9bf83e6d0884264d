"""Names this machine as release.yaml names targets."""

import functools
import platform
import re
import sys
from pathlib import Path


def host_name() -> str:
    """Returns this machine's name as a target, such as "linux-x86_64"."""
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    cpu = {"amd64": "x86_64", "armv7l": "armv7"}.get(machine, machine)
    if cpu in ("aarch64", "armv8l") and sys.maxsize < 1 << 32:
        cpu = "armv7"  # 32-bit Raspberry Pi OS has a 64-bit kernel.
    return f"{system}-{cpu}"


def host_with_libc() -> str:
    """Returns this machine's name, which is musllinux-* if Python runs on musl."""
    from packaging.tags import platform_tags  # A build of the engine by pip lacks it.

    is_musl = any(tag.startswith("musllinux") for tag in platform_tags())
    return f"musl{host_name()}" if is_musl else host_name()


@functools.cache
def cpu_features() -> str:
    """Returns the facts about this CPU that `-march=native` goes by."""
    facts = Path("/proc/cpuinfo")
    first = facts.read_text().partition("\n\n")[0] if facts.is_file() else ""
    lines = re.findall(r"(?m)^(?:model|cpu family|flags|Features|CPU part)\s*:.*", first)
    return "\n".join(lines) or platform.processor()
