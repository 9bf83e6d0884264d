"""Has a project's own backend build one wheel, through PEP 517, in an environment of its own."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder

from lce_build.config.placeholders import with_values
from lce_build.config.toml_file import read_pyproject
from lce_build.system.environments import python_of
from lce_build.system.errors import BuildError
from lce_build.wheels.cross_files import adapt_venv
from lce_build.wheels.outside_inputs import observed
from lce_build.wheels.requirements import install_requirements, swap_in_numpy
from lce_build.wheels.workspace import BackendFailed, Workspace


def build_with_backend(workspace: Workspace) -> Path:
    toolchain, settings = workspace.toolchain, workspace.toolchain.build.settings

    def run(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        environment = {**workspace.environment, **(extra_environ or {})}
        subprocess.run(observed(cmd, toolchain), cwd=cwd, env=environment, check=True)

    try:
        builder = ProjectBuilder(workspace.package, str(python_of(toolchain.venv)), run)
        # Without a pip of its own, a command would install into the user's environment.
        own_pip = {"pip"} if settings.before_build or settings.repair_wheel_command else set()
        install_requirements(workspace, builder.build_system_requires | own_pip)
        if settings.before_build:
            workspace.run("before_build", settings.before_build)
        for pattern in ("*.a", "*.lib", "*.so", "*.so.*", "*.dll", "*.dylib"):
            workspace.prebuilt.update(workspace.top.rglob(pattern))
        options = _config_settings(workspace)
        install_requirements(workspace, builder.get_requires_for_build("wheel", options))
        adapt_venv(toolchain)
        swap_in_numpy(workspace)
        return Path(builder.build("wheel", toolchain.work / "built", options))
    except BuildBackendException:
        raise BackendFailed("the build backend failed") from None
    except BuildException as error:
        raise BuildError(f"{error}. Correct the project's pyproject.toml.") from None


def _config_settings(workspace: Workspace) -> dict[str, str | Sequence[str]]:
    toolchain, top, package = workspace.toolchain, workspace.top, workspace.package
    options = {
        key: [with_values(value, project=top, package=package) for value in values]
        for key, values in (toolchain.build.settings.config_settings or {}).items()
    }
    backend = str(read_pyproject(package).get("build-system", {}).get("build-backend"))
    if backend.startswith("mesonpy") and not toolchain.build.is_native:
        options.setdefault("setup-args", []).append(f"--cross-file={toolchain.meson_file}")
    return {key: values[0] if len(values) == 1 else values for key, values in options.items()}
