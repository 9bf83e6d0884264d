"""The real cibuildwheel, less its builds, which need Docker, Windows or a Mac.

In their place it notes the options that it has resolved, compiles one file, and copies the wheels
of the folder $STAND_IN/wheels. It fails if there are none.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cibuildwheel import __main__ as program
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers

FOLDER = Path(os.environ["STAND_IN"])


def describe(options):
    return {
        "environment": options.environment.as_dictionary({}),
        "test_environment": options.test_environment.as_dictionary({}),
        "config_settings": str(options.config_settings),
        "images": options.manylinux_images,
        **{key: getattr(options, key) for key in ("before_all", "before_build", "before_test")},
        **{key: getattr(options, f"test_{key}") for key in ("command", "requires", "extras")},
        "sources": options.test_sources,
        "repair": options.repair_command,
    }


def build(options, _):
    chosen = options.globals
    module = ALL_PLATFORM_MODULES[options.platform]
    resolved = {}
    for name in get_build_identifiers(module, chosen.build_selector, chosen.architectures):
        own = options.build_options(name)
        resolved[name] = {**describe(own), "is_tested": own.test_selector(name)}
    with (FOLDER / "runs.jsonl").open("a") as runs:
        print(json.dumps(resolved), file=runs)
    if os.environ.get("STAND_IN_COMPILES"):
        Path("one.c").write_text("int one(void) { return 1; }")
        subprocess.run(["cc", "-c", "one.c", "-o", "one.o"], check=True)
    if not (wheels := list(FOLDER.glob("wheels/*.whl"))):
        sys.exit("error C2065: undeclared identifier")
    for wheel in wheels:
        shutil.copy(wheel, chosen.output_dir)


for module in ALL_PLATFORM_MODULES.values():
    module.build = build
program.allowed_architectures_check = lambda *_: None
program.main()
