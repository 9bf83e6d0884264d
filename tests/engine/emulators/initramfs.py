"""Builds an uncompressed initramfs in which host files keep their absolute paths."""

from __future__ import annotations

import os
import re
import stat
import subprocess
from pathlib import Path


class Initramfs:
    def __init__(self) -> None:
        self._entries: dict[Path, tuple[int, bytes]] = {}
        self._copied: set[Path] = set()
        self._binaries: list[Path] = []

    def add_folder(self, path: Path) -> None:
        if path != path.parent:
            self.add_folder(path.parent)
            self._entries.setdefault(path, (stat.S_IFDIR | 0o755, b""))

    def add_file(self, path: Path, content: bytes, permissions: int = 0o644) -> None:
        self.add_folder(path.parent)
        self._entries[path] = (stat.S_IFREG | permissions, content)

    def copy(self, path: Path) -> None:
        """Copies a host file or folder, with the symbolic links that lead to it."""
        path = self._copy_links(path.absolute())
        if path in self._copied:
            return
        self._copied.add(path)
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            self.add_folder(path)
            for child in sorted(path.iterdir()):
                if child.is_file() or child.is_dir():  # Not sockets, pipes or dangling links.
                    self.copy(child)
        elif stat.S_ISREG(mode):
            content = path.read_bytes()
            self.add_file(path, content, stat.S_IMODE(mode))
            if content.startswith(b"\x7fELF"):
                self._binaries.append(path)
        else:
            raise ValueError(f"{path} is neither a file nor a folder")

    def copy_shared_libraries(self, env: dict[str, str]) -> None:
        """Copies what the binaries copied so far load when they run with `env`."""
        # ldd's status is no use: it also fails for static programs and object files.
        listing = subprocess.run(
            ["ldd", *self._binaries],
            env={**env, "PATH": os.environ.get("PATH", os.defpath)},
            capture_output=True,
            text=True,
            check=False,
        ).stdout
        for library in sorted(set(re.findall(r"^\t(?:.* => )?(/.*) \(0x", listing, re.MULTILINE))):
            self.copy(Path(library))
        if Path("/etc/ld.so.cache").exists():
            self.copy(Path("/etc/ld.so.cache"))

    def to_bytes(self) -> bytes:
        """Returns the archive in cpio's "newc" format."""
        archive = bytearray()
        for path, (mode, content) in [*self._entries.items(), (Path("TRAILER!!!"), (0, b""))]:
            name = os.fsencode(path).lstrip(b"/") + b"\0"
            # Python ignores cached bytecode unless its source keeps the modification time.
            modified = int(path.stat().st_mtime) if path in self._copied else 0
            fields = (0, mode, 0, 0, 1, modified, len(content), 0, 0, 0, 0, len(name), 0)
            for part in (b"070701" + b"%08x" * len(fields) % fields + name, content):
                archive += part
                archive += bytes(-len(archive) % 4)
        return bytes(archive)

    def _copy_links(self, path: Path) -> Path:
        """Copies the links and folders on the way to `path`, and returns its real path."""
        path.stat()  # Raises for a missing file or a loop of links.
        real = Path(path.anchor)
        for part in path.parts[1:]:
            self.add_folder(real)
            real = real.parent if part == ".." else real / part
            if real.is_symlink():
                target = real.readlink()
                self._entries[real] = (stat.S_IFLNK | 0o777, os.fsencode(target))
                real = self._copy_links(real.parent / target)
        return real
