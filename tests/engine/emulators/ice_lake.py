"""Runs x86-64 Linux programs on an Ice Lake CPU emulated by Bochs, as QEMU lacks AVX-512.

Bochs 2.7 gets some instructions wrong, so code that uses them cannot be tested here:
gf2p8affineqb inverts its result, vpshufbitqmb clears every eighth bit, and vpexpandb drops bytes.
"""

from __future__ import annotations

import errno
import os
import platform
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import pvh
from .initramfs import Initramfs

_HERE = Path(__file__).parent
# The installer's package ships a stock kernel as a plain file and leaves /boot alone.
_KERNEL = Path("/usr/lib/debian-installer/images/12/amd64/text/debian-installer/amd64/linux")
_TERM_PLUGIN = Path("/usr/lib/x86_64-linux-gnu/bochs/plugins/libbx_term_gui.so")
_VGA_BIOS = Path("/usr/share/vgabios/vgabios.bin")
_RAM_MIB = 2048  # The most that Bochs backs with host memory; only touched pages cost any.
_MAX_FILES_MIB = 768  # The archive and its unpacked copy share the RAM.
_CLOCK_HZ = 50_000_000  # Instructions per guest second. Idle time costs less on a slow clock.

_SLOW_INITCALLS = (
    # Tracing.
    "ftrace_check_for_weak_functions",
    "init_kprobe_trace",
    "trace_eval_init",
    "tracer_init_tracefs",
    # Whichever of these runs first parses all of the kernel's type information.
    "bpf_key_sig_kfuncs_init",
    "bpf_prog_test_run_init",
    "bpf_rstat_kfunc_init",
    "bpf_tcp_ca_kfunc_init",
    "cubictcp_register",
    "kfunc_init",
    # Files under /sys/kernel/slab.
    "slab_sysfs_init",
)
_KERNEL_ARGUMENTS = (
    f"console=ttyS0,115200 quiet rootfstype=ramfs tsc_early_khz={_CLOCK_HZ // 1000}",
    # A triple fault stops Bochs, so both a panic and the end of the job lead to one.
    "panic=-1 reboot=t",
    # Linux turns AVX off if the XSAVE layout looks wrong, which the first three avoid. The other
    # two depend on model-specific registers that Bochs lacks.
    "clearcpuid=pku,xsaves,xsavec,fsrm,aperfmperf",
    # The rest only shortens the boot.
    "acpi=off pci=off nosmp mitigations=off rodata=off cryptomgr.notests init_on_alloc=0",
    f"initcall_blacklist={','.join(_SLOW_INITCALLS)}",
)

# Of Debian's displays, only `term` needs neither a screen nor a listening socket.
_BOCHSRC = f"""\
cpu: model=corei7_icelake_u, ips={_CLOCK_HZ}, reset_on_triple_fault=0
memory: guest={_RAM_MIB}, host={_RAM_MIB}
romimage: file=rom.bin
vgaromimage: file={_VGA_BIOS}
optramimage1: file=ram.bin, address={pvh.IMAGE_START:#x}
display_library: term
clock: sync=none, time0=utc
pci: enabled=0
plugin_ctrl: speaker=0, gameport=0
sound: driver=dummy
com1: enabled=1, mode=file, dev=console.log
parport1: enabled=1, file=report.bin
panic: action=fatal
"""


def missing() -> str | None:
    """Says what to install before `run` can work, or returns None."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "an x86-64 Linux host"
    installed = {
        "binutils": shutil.which("objcopy"),
        "bochs": shutil.which("bochs"),
        "bochs-term": _TERM_PLUGIN.exists(),
        "debian-installer-12-netboot-amd64": _KERNEL.exists(),
        "gcc": shutil.which("gcc"),
        "libc6-dev": Path("/usr/lib/x86_64-linux-gnu/libc.a").exists(),
        "vgabios": _VGA_BIOS.exists(),
    }
    absent = [package for package, found in installed.items() if not found]
    return f"the Debian packages {' '.join(absent)}" if absent else None


def run(
    command: list[str],
    files: Iterable[Path] = (),
    env: dict[str, str] | None = None,
    timeout: float = 300,
) -> subprocess.CompletedProcess[str]:
    """Boots a guest, runs `command` in it, and returns its exit code and its output as text.

    The guest holds the program, `files` (files or folders) and the shared libraries of both, all
    at their host paths. The command starts in the current folder's path and inherits no environment
    beyond `env`; what it writes to files is lost. The exit code is negative for a signal.

    Raises RuntimeError if the guest stops without an exit code, and TimeoutError if it is still
    running `timeout` seconds after power-on.
    """
    if needed := missing():
        raise RuntimeError(f"the Ice Lake emulator needs {needed}")
    program = shutil.which(command[0])
    if program is None:
        raise FileNotFoundError(errno.ENOENT, "No such program", command[0])

    with tempfile.TemporaryDirectory(prefix="ice-lake-") as name:
        folder = Path(name)
        initramfs = _build_initramfs(folder, [program, *command[1:]], files, env or {})
        _write_machine(folder, initramfs)
        try:
            _run_bochs(folder, timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"the guest ran for over {timeout} s\n{_logs(folder)}") from None
        stdout, stderr, returncode = _read_report(folder)
        if returncode is None:
            raise RuntimeError(f"the guest stopped without an exit code\n{_logs(folder)}")
    return subprocess.CompletedProcess(command, returncode, stdout, stderr)


def _build_initramfs(
    folder: Path, command: list[str], files: Iterable[Path], env: dict[str, str]
) -> bytes:
    initramfs = Initramfs()
    for path in (command[0], *files):
        initramfs.copy(Path(path))
    initramfs.copy_shared_libraries(env)
    for path in ("/dev", "/proc", "/sys", "/tmp", Path.cwd()):
        initramfs.add_folder(Path(path))

    init = folder / "init"
    subprocess.run(["gcc", "-static", "-s", "-o", init, _HERE / "ice_lake_init.c"], check=True)
    initramfs.add_file(Path("/init"), init.read_bytes(), 0o755)
    # glibc's lazy binding can crash when it saves the AVX-512 registers with Bochs's xsavec.
    env = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-XSAVEC", **env}
    job = {"command": command, "env": [f"{k}={v}" for k, v in env.items()], "cwd": [Path.cwd()]}
    for name, strings in job.items():
        initramfs.add_file(Path("/.job", name), b"".join(os.fsencode(s) + b"\0" for s in strings))
    return initramfs.to_bytes()


def _write_machine(folder: Path, initramfs: bytes) -> None:
    if len(initramfs) > _MAX_FILES_MIB * pvh.MIB:
        raise ValueError(f"{len(initramfs) // pvh.MIB} MiB of files; only {_MAX_FILES_MIB} MiB fit")
    arguments = " ".join(_KERNEL_ARGUMENTS)
    image = pvh.build_image(_KERNEL.read_bytes(), arguments, initramfs, _RAM_MIB * pvh.MIB)
    (folder / "ram.bin").write_bytes(image.content)
    (folder / "bochsrc").write_text(_BOCHSRC)

    defines = [
        f"-DIMAGE_START={pvh.IMAGE_START}",
        f"-DIMAGE_END={pvh.IMAGE_START + len(image.content)}",
        f"-DKERNEL_ENTRY={image.entry}",
    ]
    rom = folder / "rom.bin"
    subprocess.run(["gcc", "-c", *defines, "-o", rom, _HERE / "ice_lake_rom.S"], check=True)
    subprocess.run(["objcopy", "-O", "binary", "-j", ".text", rom], check=True)


def _run_bochs(folder: Path, timeout: float) -> None:
    # Debian's build starts in its debugger, and returns there when the guest stops.
    (folder / "debugger.rc").write_text("continue\nquit\n")
    with (folder / "bochs.log").open("wb") as log:
        subprocess.run(
            ["bochs", "-f", "bochsrc", "-rc", "debugger.rc"],
            cwd=folder,
            env={"PATH": os.environ.get("PATH", os.defpath), "TERM": "vt100"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=timeout,
            check=False,  # Only the report tells how the job went.
        )


def _read_report(folder: Path) -> tuple[str, str, int | None]:
    """Returns stdout, stderr and the exit code from the records that ice_lake_init.c sent."""
    report = _read_if_present(folder / "report.bin")
    streams = {kind: bytearray() for kind in (b"o", b"e", b"s")}
    header = struct.Struct("<cI")
    offset = 0
    while offset + header.size <= len(report):
        kind, size = header.unpack_from(report, offset)
        offset += header.size + size
        streams[kind] += report[offset - size : offset]
    stdout, stderr, status = streams.values()
    returncode = None
    if len(status) == 4:
        returncode = os.waitstatus_to_exitcode(int.from_bytes(status, "little"))
    return stdout.decode(errors="replace"), stderr.decode(errors="replace"), returncode


def _logs(folder: Path) -> str:
    stdout, stderr, _ = _read_report(folder)
    logs = {
        name: _read_if_present(folder / name).decode(errors="replace")
        for name in ("bochs.log", "console.log")
    }
    return "\n".join(
        "\n".join([f"--- end of {name} ---", *text.splitlines()[-40:]])
        for name, text in {**logs, "stdout": stdout, "stderr": stderr}.items()
    )


def _read_if_present(path: Path) -> bytes:
    # Bochs creates a port's file only when the guest first writes to it.
    return path.read_bytes() if path.exists() else b""
