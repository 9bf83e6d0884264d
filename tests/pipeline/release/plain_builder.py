"""A whole builder in one module. It makes a pure wheel of the project's word.py."""

import os
import subprocess
from dataclasses import replace

from lce_build.checkpoint.evidence import Evidence
from lce_build.config.artifact import Artifact, Kind
from lce_build.system.errors import BuildError, TimeIsUp
from lce_build.wheels.packing import Member, zip_wheel

BUILT, INPUTS, LATE = [], [], []


def artifacts(plan):
    for target in plan.targets:
        file = f"word-1.0-py3-none-{target.tags_from(target.oldest)[0]}.whl"
        yield Artifact(Kind.WHEEL, __name__, target.name, file, (target,))


def build(artifacts, context):
    def make(artifact):
        subprocess.run(os.environ.get("MEANWHILE", ":"), shell=True, check=True)
        fault = os.environ.get(artifact.target.cpu.upper())
        if fault == "error":
            raise BuildError("the compiler objected.\nAt length.")
        if artifact.target.cpu in LATE:
            raise TimeIsUp
        BUILT.append(artifact.target.cpu)
        tag = artifact.file.removeprefix("word-1.0-").removesuffix(".whl")
        members = {
            "word.py": (context.plan.root / "word.py").read_text(),
            "word-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: word\nVersion: 1.0\n",
            "word-1.0.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
        }
        members = [Member(name, text.encode()) for name, text in members.items()]
        wheel = zip_wheel(members, "word-1.0.dist-info")
        (context.folder / artifact.file).write_bytes(wheel[:-9] if fault == "damaged" else wheel)
        return context.folder / artifact.file

    def submit(built):
        context.submit(replace(built, inputs={name: Evidence().state(name) for name in INPUTS}))

    if not os.environ.get("DO_NOTHING"):
        (replace(context, submit=submit) if INPUTS else context).build_each(artifacts, make)
