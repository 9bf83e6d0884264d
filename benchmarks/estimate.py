"""Estimates the kernels' inner loops with llvm-mca: `python -m benchmarks.estimate`."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.tool_lock import read_lock
from lce_build.toolchains.provision import provision

ROOT = Path(__file__).resolve().parents[1]
NATIVE = ROOT / "larq_compute_engine" / "native"
ITERATIONS = 1000
OLDEST_LLVM = 17
"""Older ones lack a model of some cores, or quietly use another core's."""


@dataclass(frozen=True)
class KernelPath:
    name: str
    architecture: str
    cores: dict[str, str]
    """LLVM's model of each."""
    loops: dict[str, tuple[str, int]]
    """The instruction that marks each kind of loop, and the multiply-adds that one stands for."""


PATHS = [
    KernelPath("avx2", "x86_64", {"Skylake": "skylake-avx512"}, {"binary": ("vpshufb", 256)}),
    KernelPath("avx512bw", "x86_64", {"Skylake": "skylake-avx512"}, {"binary": ("vpshufb", 512)}),
    KernelPath(
        "avx512",
        "x86_64",
        {"Ice Lake": "icelake-server", "Sapphire Rapids": "sapphirerapids", "Zen 4": "znver4"},
        {"binary": ("vpopcntd", 1024), "float": ("vfmadd231ps", 16)},
    ),
    KernelPath(
        "neon",
        "aarch64",
        # Neoverse N1 is the Cortex-A76 made for servers, and LLVM has a model written for it.
        {"Cortex-A72": "cortex-a72", "Cortex-A76": "neoverse-n1"},
        {"binary": ("cnt", 256), "float": ("fmla", 4)},
    ),
]


def assembly(path: KernelPath) -> str:
    lock = read_lock(ROOT)
    zig, headers = (provision(lock.tool(name)).entry for name in ("zig", "headers"))
    flags = [f"--target={path.architecture}-linux-gnu.2.17", "-mcpu=baseline", "-std=c++17"]
    flags += ["-O3", "-g0", "-ffp-contract=off", "-fno-sanitize=undefined", f"-isystem{headers}"]
    flags += [f"-I{NATIVE}", f"-I{NATIVE / 'include'}", "-S", "-Qunused-arguments"]
    with tempfile.TemporaryDirectory() as scratch:
        source, output = NATIVE / "kernels" / f"{path.name}.cc", Path(scratch, "kernels.s")
        subprocess.run([zig, "c++", *flags, source, "-o", output], check=True)
        return output.read_text()


def innermost_loops(text: str) -> Iterator[list[str]]:
    """The blocks that end by branching to their own label."""
    for label, block in re.findall(r"^(\.LBB\w+):.*\n((?:[^.\n].*\n)+)", text, re.MULTILINE):
        lines = [line for line in block.splitlines() if re.match(r"\t[a-z]", line)]
        ends = [number for number, line in enumerate(lines) if line.endswith(label)]
        if ends:
            yield [f"{label}:", *lines[: ends[0] + 1]]


def cycles(program: str, loop: list[str], architecture: str, model: str) -> float:
    command = [program, f"-mtriple={architecture}", f"-mcpu={model}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(re.findall(r"Total Cycles: *(\d+)", report)[0]) / ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm-mca", default="llvm-mca", help=f"of LLVM {OLDEST_LLVM} or newer")
    program = parser.parse_args().llvm_mca
    remedy = f"Install LLVM {OLDEST_LLVM} or newer, and name its llvm-mca with --llvm-mca."
    if not shutil.which(program):
        sys.exit(f"{program} is not on the PATH. {remedy}")
    about = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"LLVM version (\d+)", about.stdout)
    if not version or int(version[1]) < OLDEST_LLVM:
        sys.exit(f"{program} is too old, or not LLVM's. {remedy}")
    for path in PATHS:
        loops = list(innermost_loops(assembly(path)))
        for kind, (mnemonic, worth) in path.loops.items():
            counts = [sum(line.split()[0] == mnemonic for line in loop) for loop in loops]
            if not any(counts):
                sys.exit(f"No inner loop of {path.name}.cc has {mnemonic}. Update PATHS to match.")
            loop, macs = loops[counts.index(max(counts))], max(counts) * worth
            print(f"{path.name}: {macs / (len(loop) - 1):.1f} {kind} multiply-adds an instruction")
            for core, model in path.cores.items():
                rate = macs / cycles(program, loop, path.architecture, model)
                print(f"{path.name}, {core}: {rate:.1f} {kind} multiply-adds a cycle")


if __name__ == "__main__":
    main()
