import pytest

from lce_build.platforms.host import host_name
from lce_build.verify import machines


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


@pytest.mark.parametrize(
    ("kernel", "machine", "method"),
    [
        ("x86_64", "aarch64", "emulated"),
        ("aarch64", "x86_64", "emulated"),
        ("aarch64", "armv7l", "native"),
        (None, "aarch64", "native"),
    ],
)
def test_running_under_qemu_does_not_pass_for_native(
    monkeypatch, tmp_path, kernel, machine, method
):
    if kernel:
        (tmp_path / "arch").write_text(f"{kernel}\n")
    monkeypatch.setattr(machines, "_KERNEL_CPU", tmp_path / "arch")
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert machines.this_machine().method.value == method
