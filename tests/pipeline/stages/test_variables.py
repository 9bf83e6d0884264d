"""Which variables a staged job gets, and how they count."""

import hashlib

import pytest

from lce_build.checkpoint.paths import PortablePaths
from lce_build.checkpoint.variables import digests_of, only_guides_searches, withheld

PATHS = PortablePaths({"source": "/one"})


def digests(environment, paths=PATHS, salt="salt"):
    return digests_of(environment, withheld(environment), paths, salt)


@pytest.mark.parametrize(
    "name",
    [
        *("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "CMAKE_FLAVOUR", "CC", "PYTHONPATH"),
        *("KEY_BITS", "PASSES", "AUTHOR", "GITHUB_SHA", "GITHUB_RUN_NUMBER", "LCE_BUILD_TARGET"),
    ],
)
def test_a_variable_that_a_job_gets_counts(name):
    assert not withheld([name])
    assert digests({name: "1"}) != digests({name: "2"}) != digests({})


def test_what_differs_between_the_jobs_of_a_run_is_withheld():
    names = ["GITHUB_JOB", "GITHUB_OUTPUT", "GITHUB_TOKEN", "ACTIONS_RUNTIME_TOKEN", "HOSTNAME"]
    assert withheld(names) == names
    more = ["GITHUB_SHA", "NPM_TOKEN", "USER", "CPATH", "SOURCE_DATE_EPOCH", "CCACHE_KEY"]
    assert withheld(more, from_a_compiler=True) == more[:3]


def test_a_compiler_is_asked_when_only_a_windows_machines_variables_differ():
    names = ["PROCESSOR_IDENTIFIER", "NUMBER_OF_PROCESSORS", "WINEPREFIX", "CONDA_CHANNEL_ALIAS"]
    assert list(filter(only_guides_searches, [*names, "INCLUDE", "CL", "CPATH"])) == names


def test_a_root_and_the_jobserver_may_differ_but_not_makes_variables():
    first = digests({"PWD": "/one/a", "MAKEFLAGS": "k -j3 --jobserver-auth=8,9 -- V=1"})
    second = {"PWD": "/two/a", "MAKEFLAGS": "k -j5 --jobserver-auth=fifo:/x -- V=1"}
    assert first == digests(second, PortablePaths({"source": "/two"}))
    assert first != digests({"PWD": "/one/a", "MAKEFLAGS": "k -j3 --jobserver-auth=8,9 -- V=2"})


@pytest.mark.parametrize(("name", "value"), [("DB_PASS", "hunter2"), ("URL", "a://me:pw@host")])
def test_a_secret_is_hashed_as_a_password_is(name, value):
    expected = hashlib.scrypt(f"{name}={value}".encode(), salt=b"salt", n=8192, r=8, p=4, dklen=16)
    assert digests({name: value}) == {name: expected.hex()} != digests({name: value}, salt="other")
