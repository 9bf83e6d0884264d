"""Finds the servers that one compile starts and others use, which must outlive that compile.

On Windows they stay among that compile's processes. Elsewhere a daemon leaves by itself.
"""

from collections.abc import Mapping
from typing import NamedTuple

# MSVC's writer of PDB files, and its telemetry.
_SERVERS = ("mspdbsrv.exe", "vctip.exe")
# The client starts a copy of itself as the server.
_CLIENTS_AND_SERVERS = ("sccache.exe",)


class Member(NamedTuple):
    parent: int
    program: str
    """The file name of its executable."""


def shared_among(members: Mapping[int, Member], root: int) -> set[int]:
    """Returns the servers among the processes of `root`'s job, and their descendants."""

    def is_server(member: Member) -> bool:
        name, parent = member.program.lower(), members.get(member.parent)
        if name in _CLIENTS_AND_SERVERS:
            return parent is None or parent.program.lower() == name
        return name in _SERVERS

    others = {pid: member for pid, member in members.items() if pid != root}
    shared = {pid for pid, member in others.items() if is_server(member)}
    while children := {pid for pid, member in others.items() if member.parent in shared} - shared:
        shared |= children
    return shared
