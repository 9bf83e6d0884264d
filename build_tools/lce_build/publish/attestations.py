"""Signs each file for PyPI (PEP 740), which then shows the workflow that published it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.system.process import Outcome, capture

MODULE = "pypi_attestations"
_SIGNING_SECONDS = 600


def has_workflow_identity() -> bool:
    """Tells whether CI offers an OIDC identity. Without one, Sigstore would wait for a browser."""
    return bool(os.getenv("GITHUB_ACTIONS") and os.getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))


def sign(files: Sequence[Path]) -> list[Path]:
    """Signs the files, and returns the attestation that it wrote beside each."""
    with step("Signing the attestations"):
        outcome = capture([sys.executable, "-m", MODULE, "sign", *files], timeout=_SIGNING_SECONDS)
    if not outcome.succeeded:
        said = outcome.stderr.strip().rpartition("\n")[2]  # The rest may be a traceback.
        raise BuildError(
            f"signing the attestations {outcome.ending}:{Outcome(1, said).tail}\n"
            "Run the job again, or pass --no-attestations."
        )
    return [file.with_name(f"{file.name}.publish.attestation") for file in files]
