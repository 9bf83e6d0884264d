"""Times the wheels that the survey has built for this machine against their official ones."""

import random
import statistics
import tempfile
from pathlib import Path

from benchmarks.wheels.packages import listed
from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import capture
from lce_build.toolchains.provision import provision
from lce_build.verify.dependencies import Pip

_ROUNDS = 15
# Each sets up, and defines work(). That runs the package's own code, and no library's.
_WORKLOADS = {
    "cffi": """
import cffi
ffi = cffi.FFI(); ffi.cdef("struct point { int x, y; };")
def work():
    for number in range(100_000):
        ffi.new("struct point *", [number, 2]).x
""",
    "pillow": """
from PIL import Image, ImageFilter
image = Image.effect_mandelbrot((1200, 900), (-2, -1, 1, 1), 30).convert("RGB")
def work():
    image.resize((1700, 1300), Image.LANCZOS).filter(ImageFilter.GaussianBlur(3)).convert("L")
""",
    "pycryptodome": """
from Crypto.Cipher import AES, ChaCha20
from Crypto.Hash import SHA3_256, SHA512
data = bytes(8 << 20)
def work():
    AES.new(data[:32], AES.MODE_GCM).encrypt(data), ChaCha20.new(key=data[:32]).encrypt(data)
    SHA512.new(data).digest(), SHA3_256.new(data).digest()
""",
    "pykdtree": """
import numpy
from pykdtree.kdtree import KDTree
points = numpy.random.default_rng(0).random((60_000, 3))
def work():
    KDTree(points).query(points, k=8)
""",
    "numpy": """
import numpy
values = numpy.random.default_rng(0).random(1 << 16)
def work():
    for _ in range(30):
        numpy.sort(values), numpy.exp(values).sum(), numpy.fft.rfft(values), values.cumsum()
""",
}
_TIMER = "import timeit; print(min(timeit.repeat(work, number=1, repeat=3)))"


def against_official(output: Path, version: str) -> None:
    python = PYTHONS[version]
    program = provision(read_lock(SHIPPED).tool(python.abi)).entry
    pip = Pip(python, PLATFORMS["linux-x86_64"], (2, 28))

    def seconds(site: Path, code: str) -> float:
        variables = {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}
        if not (outcome := capture([program, "-c", code + _TIMER], env=variables)).succeeded:
            raise BuildError(f"a workload {outcome.ending}:{outcome.tail}")
        return float(outcome.stdout)

    print("Our wheel's time over the official one's, with its 95% interval:")
    for name, code in _WORKLOADS.items():
        if not (wheel := next((output / name).glob("*manylinux*x86_64.whl"), None)):
            raise UsageError(f"{output} has no wheel of {name}. Run `nox -s wheels -- {name}`.")
        with tempfile.TemporaryDirectory() as scratch:
            ours, official = Path(scratch, "ours"), Path(scratch, "official")
            pip.install(ours, wheel)
            pip.install(official, f"{name}=={listed()[name].version}")
            ratios = [seconds(ours, code) / seconds(official, code) for _ in range(_ROUNDS)]
        rng = random.Random(0)
        medians = [statistics.median(rng.choices(ratios, k=_ROUNDS)) for _ in range(2000)]
        low, *_, high = statistics.quantiles(medians, n=40)
        print(f"{name:14}{statistics.median(ratios):.2f} ({low:.2f} to {high:.2f})", flush=True)
