import pytest

from lce_build.host import host_name


@pytest.mark.parametrize(
    ("system", "machine", "bits", "name"),
    [
        ("linux", "aarch64", 64, "linux-aarch64"),
        ("linux", "aarch64", 32, "linux-armv7"),
        ("linux", "armv7l", 32, "linux-armv7"),
        ("win32", "AMD64", 64, "windows-x86_64"),
        ("darwin", "arm64", 64, "macos-arm64"),
    ],
)
def test_machines_are_named_as_targets(monkeypatch, system, machine, bits, name):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", system)
        patch.setattr("sys.maxsize", (1 << bits - 1) - 1)
        patch.setattr("platform.machine", lambda: machine)
        assert host_name() == name
