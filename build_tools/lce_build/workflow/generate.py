"""Renders the workflow's files from a plan."""

import re
from pathlib import Path, PurePosixPath

import jinja2

from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import LOCK_FILE
from lce_build.workflow.jobs import chain_key, job_matrix

_STAGES = 3
_UNPACKED = ".github/lce-build"
_FILES = {
    "release.yml": ".github/workflows/release.yml",
    "stage.yml": ".github/workflows/stage.yml",
    "prepare.yml": ".github/actions/prepare/action.yml",
    "cache.yml": ".github/actions/cache/action.yml",
}


def workflow_files(plan: Plan, source: LceBuildSource) -> dict[Path, bytes]:
    job_matrix(plan)  # It refuses a chain that has nothing to build.
    chains = [
        {"key": chain_key(number), "suffix": f"-{chain.target}-{chain.only}" if number else ""}
        for number, chain in enumerate(plan.workflow.chains)
    ]
    # GitHub's own expressions have the usual braces.
    templates = jinja2.Environment(
        *("<%", "%>", "<<", ">>", "<#", "#>"),
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    package = PurePosixPath(_UNPACKED if source.wheel or source.git else "", source.folder)
    pins = [f"{package}/lce_build/{folder}/**" for folder in ("requirements", "toolchains")]
    pins += [LOCK_FILE, plan.publish.sdist_requirements or ""]
    pins += [plan.verify.requirements or ""] if plan.verify_section else []
    quoted = ["'" + name.replace("'", "''") + "'" for name in pins if name]
    values = {
        "lce_build": f"python {package}/lce_build/pinned.py",
        "source": source,
        "unpacked": _UNPACKED,
        "pins": "${{ hashFiles(" + ", ".join([*quoted, "'!**/*.pyc'"]) + ") }}",
        "tags": plan.publish.tag.format(version="[0-9]*"),
        "chains": chains,
        "stages": _STAGES,
        "has_wheels": plan.wheels is not None,
        "has_backend": plan.wheels is not None and not plan.bazel,
        "has_benchmark": bool(plan.verify_section and plan.verify.benchmark),
        "dev_versions": plan.workflow.dev_versions,
        "ssh_prefixes": _ssh_prefixes(plan.root),
    }
    return {
        plan.root / path: templates.get_template(name).render(values).encode()
        for name, path in _FILES.items()
        if chains or name != "stage.yml"
    }


def _ssh_prefixes(root: Path) -> list[tuple[str, str]]:
    """Lists how the submodules' SSH addresses start, each with its host. A runner has no key."""
    files = filter(Path.is_file, [root / ".gitmodules", *root.glob("*/**/.gitmodules")])
    text = "\n".join(file.read_text(encoding="utf-8-sig", errors="replace") for file in files)
    pattern = r"(?im)^\s*url\s*=\s*\"?((?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/]))"
    return sorted(set(re.findall(pattern, text)))
