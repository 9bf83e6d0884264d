"""Builds a release's labels, and finds their files by what Bazel reports."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lce_build.build.drivers.bazel import BazelBuild
from lce_build.build.drivers.bazel_objects import shared_objects
from lce_build.build.drivers.bazel_remote import LOCAL, Remote
from lce_build.build.drivers.bazel_server import Bazel
from lce_build.build.governed_build import GovernedBuild
from lce_build.build.options import BuildOptions
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of


def build_labels(
    bazel: Bazel,
    labels: Sequence[str],
    settings: Sequence[str],
    options: BuildOptions,
    remote: Remote = LOCAL,
) -> tuple[dict[str, Path], bool]:
    """Returns the one file that each of `labels` makes, and whether a link ran on this machine."""
    # A checkpoint is a disk cache itself, and a server is sent only what really ran.
    objects = (
        nullcontext(list[str]()) if options.checkpoint or remote != LOCAL else shared_objects()
    )
    with tempfile.TemporaryDirectory() as scratch, objects as caching:
        events = Path(scratch, "events.json")
        arguments = [*settings, f"--build_event_json_file={events}", *caching]
        arguments += remote.options_for(bazel.folder, options.history)
        build = BazelBuild(remote.authorize(bazel), [*arguments, "--", *labels])
        with GovernedBuild(build, options) as governed:
            attempts = governed.run().attempts
        lines = events.read_bytes().splitlines() if events.exists() else []
    root = Path(build.server.facts.output_base, "execroot", "_main")
    return reported_outputs(lines, labels, root), any(each.kind == "link" for each in attempts)


def reported_outputs(
    events: Iterable[bytes], labels: Sequence[str], execution_root: Path
) -> dict[str, Path]:
    """Each label's file according to one build's events, provided it is still what was built."""
    sets, reported = dict[str, Any](), dict[str, Any]()
    for event in map(json.loads, events):
        if "namedSetOfFiles" in event:
            sets[event["id"]["namedSet"]["id"]] = event["namedSetOfFiles"]
        elif event.get("completed", {}).get("success"):
            groups = {group["name"]: group for group in event["completed"].get("outputGroup", [])}
            reported[event["id"]["targetCompleted"]["label"]] = groups.get("default", {})

    def files_in(group: Any) -> list[Any]:
        inner = (file for each in group.get("fileSets", []) for file in files_in(sets[each["id"]]))
        return [*group.get("files", []), *inner]

    outputs = {}
    for label in labels:
        files = files_in(reported.get(label, {}))
        if len(files) != 1:
            raise BuildError(
                f"Bazel exited 0, but reported {len(files)} files for {label}. A label in "
                "release.yaml must name a rule that makes exactly one."
            )
        path = execution_root.joinpath(*files[0].get("pathPrefix", []), files[0]["name"])
        if not path.is_file() or sha256_of(path) != files[0].get("digest"):
            raise BuildError(
                f"Bazel exited 0, but {path} is missing or is not the file that it reported. "
                "Delete it, and build again."
            )
        outputs[label] = path
    return outputs
