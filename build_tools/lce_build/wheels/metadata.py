"""Asks a project's build backend for what only it knows."""

from subprocess import CalledProcessError

from build import BuildBackendException, BuildException
from build.util import project_wheel_metadata
from pyproject_hooks import quiet_subprocess_runner

from lce_build.sources.snapshot import Snapshot
from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.system.scratch import scratch_folder


def backend_metadata(snapshot: Snapshot) -> dict[str, str]:
    """Returns the fields Name, Version and Requires-Python."""
    with step("Asking the build backend about the project"), scratch_folder() as scratch:
        try:
            copy = snapshot.copy_to(scratch / "source")
            found = project_wheel_metadata(copy, runner=quiet_subprocess_runner)
        except (BuildException, BuildBackendException, CalledProcessError) as error:
            raise BuildError(
                f"the backend gave no metadata ({error}). `python -m build` will show why."
            ) from None
    fields = ("Name", "Version", "Requires-Python")
    return {name: found[name] if name in found else "" for name in fields}  # noqa: SIM401
