"""Reads random settings with our reader and with the pinned cibuildwheel's, which must agree."""

import json
import random
import subprocess
import sys

import pytest

from lce_build.config.assignments import evaluate
from lce_build.config.cibuildwheel import HONOURED, IMAGE_KEY, WITHOUT_EFFECT, settings_of
from lce_build.config.cibuildwheel_options import COMMANDS, Options, variable_of
from lce_build.wheels.cibuildwheel import interpreter

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.version_info < (3, 11), reason="cibuildwheel needs Python 3.11"),
]

WHEELS = {"cp312-manylinux_x86_64": "linux", "cp311-win_amd64": "windows"}
READ_WITH_CIBUILDWHEEL = """
import json, pathlib, sys
from cibuildwheel.options import CommandLineArguments, Options
results = []
for folder, identifier, system, variables in json.load(sys.stdin):
    arguments = CommandLineArguments.defaults()
    arguments.package_dir = pathlib.Path(folder)
    options = Options(system, arguments, variables)
    options.globals  # Its command reads these first, which keeps the overrides out of them.
    read = options.build_options(identifier)
    results.append({
        "commands": [
            read.before_all, read.before_build, read.repair_command, read.before_test,
            read.test_command,
        ],
        "variables": [each.as_dictionary({}) for each in (read.environment, read.test_environment)],
        "config": {k: v if isinstance(v, list) else [v] for k, v in read.config_settings.items()},
        "tests": [read.test_requires, read.test_sources, read.test_extras.strip("[]")],
        "skip": [read.build_selector.skip_config.split(), read.test_selector.skip_config.split()],
    })
print(json.dumps([results, sorted(options.reader._known_option_names)]))
"""
VALUES = {
    **{key: ['"one"', '["two", "three four"]', '""', "[]"] for key in COMMANDS},
    **{
        key: ["\"A=1 B='$A x'\"", '{ A = "$A:2", C = "${B}y" }', '"C=\\"$A $C\\""', "{}"]
        for key in ("environment", "test-environment")
    },
    "config-settings": ['"a=1 a=2 b"', '{ a = "x y", c = ["1", "2"] }', "{ d = true }", '""'],
    "test-requires": ["\"a 'b > 1'\"", '["c > 2", "d"]', "[]"],
    "test-sources": ['"a b"', '["c d"]'],
    "test-extras": ['"a,b"', '["c", "d"]'],
    **{key: ['"pp* *-win32"', '["cp39-*", "cp38-*"]'] for key in ("skip", "test-skip")},
}
RULES = ["none", "append", "prepend"]


def random_project(chance, folder):
    """Writes a project's settings, and returns its CIBW_* variables."""

    def table(heading, *lines):
        keys = chance.sample(sorted(VALUES), 6)
        lines += tuple(f"{key} = {chance.choice(VALUES[key])}" for key in keys)
        # Our default repair is no command that another could be added to.
        merged = [key for key in keys if key != "repair-wheel-command"]
        rules = [f'inherit.{key} = "{chance.choice(RULES)}"' for key in merged]
        return "\n".join([heading, *lines, *rules, ""])

    tables = [table(f"[tool.cibuildwheel{name}]") for name in ("", ".linux", ".windows")]
    for select in chance.sample(['"cp31{1,2}-*"', '["*-win*", "pp*"]', '"*linux*"'], 2):
        tables.append(table("[[tool.cibuildwheel.overrides]]", f"select = {select}"))
    folder.mkdir()
    (folder / chance.choice(["pyproject.toml", "cibuildwheel.toml"])).write_text("".join(tables))
    variables, rules = {}, []
    for key in chance.sample(sorted(VALUES.keys() - {"repair-wheel-command"}), 5):
        name = key + chance.choice(["", "-linux", "-windows"])
        variables[variable_of(name)] = json.loads(VALUES[key][0])
        rules.append(name + chance.choice(["", *(f": {rule}" for rule in RULES)]))
    return {**variables, "CIBW_INHERIT": "; ".join(rules[1:])}


def read_with_ours(folder, identifier, system, variables):
    read = settings_of(Options(folder, identifier, system, (), variables))
    tool = (
        "auditwheel repair -w {dest_dir}"
        if system == "linux"
        else "delvewheel repair -w {dest_dir} -v"
    )
    commands = [getattr(read, key.replace("-", "_")) for key in COMMANDS]
    commands[2] = tool + " {wheel}" if commands[2] is None else commands[2]
    texts = (read.environment, read.test_environment)
    return {
        "commands": [command or "" for command in commands],
        "variables": [evaluate(text or "", {}, folder, folder) for text in texts],
        "config": {key: list(values) for key, values in (read.config_settings or {}).items()},
        "tests": [
            list(read.test_requires or ()),
            list(read.test_sources or ()),
            ",".join(read.test_extras or ()),
        ],
        "skip": [list(read.skip or ()), list(read.test_skip or ())],
    }


def test_both_readers_agree_and_each_key_is_accounted_for(tmp_path):
    chance, cases = random.Random(0), []
    for number in range(60):
        variables = random_project(chance, folder := tmp_path / str(number))
        cases += [(folder, *wheel, variables) for wheel in WHEELS.items()]
    command, text = [interpreter(), "-Ic", READ_WITH_CIBUILDWHEEL], json.dumps(cases, default=str)
    results, keys = json.loads(subprocess.check_output(command, input=text, text=True))
    for case, wanted in zip(cases, results, strict=True):
        assert read_with_ours(*case) == wanted, case
    assert {key for key in keys if not IMAGE_KEY.fullmatch(key)} <= {*HONOURED, *WITHOUT_EFFECT}
