"""Which of a job's processes are spared when it is stopped."""

import pytest

from lce_build.governor.shared_servers import Member, shared_among


@pytest.mark.parametrize(
    ("processes", "spared"),
    [
        ([(0, "cl.exe"), (1, "MSPDBSRV.EXE"), (1, "vctip.exe"), (1, "cl.exe")], {2, 3}),
        ([(0, "sccache.exe"), (1, "sccache.exe"), (2, "cmd.exe"), (3, "cl.exe")], {2, 3, 4}),
        ([(0, "cmake.exe"), (1, "sccache.exe"), (2, "cl.exe")], set()),
        ([(0, "cmd.exe"), (1, "sccache.exe"), (99, "sccache.exe"), (99, "cl.exe")], {3}),
    ],
    ids=["msvc", "a server and its compiles", "a client", "orphans"],
)
def test_servers_and_what_they_start_are_shared(processes, spared):
    members = {pid: Member(*process) for pid, process in enumerate(processes, start=1)}
    assert shared_among(members, root=1) == spared
