"""Runs in the target's Python, and imports each module of the JSON file that it is given."""

import ctypes
import importlib
import json
import sys
from pathlib import Path

# What Python says once it has loaded a file that turns out to be no module.
_NO_MODULE = ("does not define module export function", "failed without raising an exception")


def main(listing: Path) -> None:
    modules, may_be_plain = json.loads(listing.read_bytes())
    own = {name.partition(".")[0] for name in modules}
    results = []
    for name, file in modules.items():
        path = listing.parent / file
        try:
            found = importlib.import_module(name).__file__
        except (ImportError, SystemError) as error:
            is_about_it = name.rpartition(".")[2] in str(error)
            if name in may_be_plain and is_about_it and any(s in str(error) for s in _NO_MODULE):
                # Unless its own package tried to import it, which then fails again.
                importlib.import_module(name.rpartition(".")[0] or "sys")
                results.append(f"{name} (a plain library)")
                continue
            if not isinstance(error, ImportError):
                raise
            is_missing = isinstance(error, ModuleNotFoundError)
            in_python = error.path and Path(sys.base_prefix) in Path(error.path).parents
            if not in_python and not (is_missing and (error.name or name).split(".")[0] not in own):
                raise
            ctypes.CDLL(str(path))  # It serves a package that users may or may not have.
            results.append(f"{name} (only loaded, for want of {error.name})")
            continue
        if not found or not path.samefile(found):
            sys.exit(f"`import {name}` gives {found}, and not the wheel's {file}")
        results.append(name)
    print("\n" + ", ".join(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
