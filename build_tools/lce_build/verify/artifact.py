"""Verifies any file of a release."""

from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.verify.report import Report
from lce_build.verify.wheel import verify_wheel


def verify_artifact(file: Path, plan: Plan) -> Report:
    return verify_wheel(file, plan)
