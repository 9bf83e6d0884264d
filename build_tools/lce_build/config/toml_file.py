"""Reads TOML, with errors fit to show."""

import sys
from pathlib import Path
from typing import Any

from lce_build.system.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def read_pyproject(folder: Path) -> dict[str, Any]:
    """Reads a project's pyproject.toml, which is empty if there is none."""
    file = folder / "pyproject.toml"
    document = read_toml(file) if file.exists() else {}
    for name in ("project", "tool", "build-system"):
        if not isinstance(document.get(name, {}), dict):
            raise UsageError(f"{file}: `{name}` is not a table. Correct it.")
    return document
