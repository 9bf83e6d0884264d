"""Runs musl wheels on real musl: in the container that has a CPython of every version."""

import os
import shutil
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.config.tool_lock import SHIPPED
from lce_build.platforms.pythons import RUNNABLE_PYTHONS
from lce_build.platforms.table import Platform
from lce_build.sources.git import top_of
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import sha256_of
from lce_build.system.process import Outcome, call, echo
from lce_build.verify.inspection import Inspection
from lce_build.verify.records import read_records
from lce_build.verify.report import Method
from lce_build.wheels.cibuildwheel import pinned_image

# The image's own PATH has scripts that start its Pythons, which no environment can be made of.
_FOLDERS = [f"/opt/python/{one.tag}-{one.abi}/bin" for one in sorted(RUNNABLE_PYTHONS.values())]
_PATH = ":".join([*_FOLDERS, "/usr/local/bin", "/usr/bin", "/bin"])


def verify_in_container(plan: Plan, release_file: Path, target: Platform) -> None:
    """Verifies and records the target's wheels in dist/, and fails unless each of them ran."""
    if not target.is_musl:
        raise UsageError(f"{target.name} does not use musl. Use `lce-build verify` for it.")
    if not (docker := shutil.which("docker")):
        raise UsageError("this needs Docker. Install it, or use `lce-build verify`.")
    wheels = [file for file in plan.dist.glob("*.whl") if Inspection.target_of(file) == target.name]
    if not wheels:
        raise BuildError(f"{plan.dist} has no wheel for {target.name}. Build or download it first.")
    command: list[str | Path] = [docker, "run", "--rm", "--init", f"--platform={target.oci}"]
    # As root, git would refuse the checkout, and the records would not be the user's.
    command += [f"--user={os.getuid()}:{os.getgid()}", "--env=HOME=/tmp", f"--env=PATH={_PATH}"]
    # By name only, since the address of an index may hold a password.
    command += [f"--env={name}" for name in os.environ if name.startswith(("PIP_", "CIBW_"))]
    top = top_of(plan.root)[0]
    command += [f"--volume={top}:{top}", f"--volume={SHIPPED}:/lce-build/{SHIPPED.name}:ro"]
    command += [f"--workdir={plan.root}", pinned_image("musllinux_1_2", target)]
    command += ["python3.11", f"/lce-build/{SHIPPED.name}/pinned.py", "verify", "--record"]
    command += [f"--config={release_file.resolve()}", *sorted(wheels)]
    echo(command)
    if code := call(command):
        raise BuildError(f"the verification in the container {Outcome(code).ending}.")
    ran = {
        (record.file, record.sha256)
        for record in read_records(plan.dist)
        if record.host == target.name and record.method is not Method.INSPECTED
    }
    if idle := sorted(file.name for file in wheels if (file.name, sha256_of(file)) not in ran):
        raise BuildError(f"nothing in the container ran {', '.join(idle)}. The cause is above.")
