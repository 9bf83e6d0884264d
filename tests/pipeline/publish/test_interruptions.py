"""A fault or a kill at every request in turn always ends in exactly one complete release."""

import subprocess
import sys
import threading

import pytest

from lce_build.cli import main
from lce_build.publish.gate import pass_gate
from lce_build.publish.github_client import GitHubClient
from lce_build.publish.github_release import GitHubRelease
from lce_build.publish.notes import MARK
from lce_build.rehearsal.github import REPOSITORY, TOKEN

from . import github_server as faults
from .projects import ARCHIVE, TAG

pytestmark = pytest.mark.slow

WITHOUT_PAUSES = """\
from lce_build import cli
from lce_build.publish import retries
retries.sleep = lambda seconds: None
cli.main(["publish"])
"""


def nothing_yet(model, files):
    pass


def leftovers_on_an_old_server(model, files):
    """No digests, two items a page, a half-uploaded asset, a stale one and a sound one."""
    model.gives_digests, model.page_size = False, 2
    stale = files["SHA256SUMS"].swapcase()
    left = {"manifest.json": None, "SHA256SUMS": stale, ARCHIVE: files[ARCHIVE]}
    model.add_release(TAG, left, draft=True, body=MARK)
    model.add_release("v0.8.0", has_author=False)
    model.add_release("v0.9.0")


def assert_one_complete_release(github, files):
    (release,) = (release for release in github.model.releases if release.tag_name == TAG)
    assert not release.draft
    assert github.first_seen[release.id].files() == files
    assert github.offences == []
    assert github.most_drafts == 1


@pytest.mark.parametrize("start", [nothing_yet, leftovers_on_an_old_server])
@pytest.mark.parametrize(
    "fault",
    [
        faults.bad_gateway,
        faults.half_a_reply,
        faults.primary_limit,
        faults.secondary_limit,
        faults.killed_before,
        faults.killed_after,
    ],
)
def test_a_fault_at_every_request(tally, github, start, fault):
    ready, files = pass_gate(tally.plan), tally.files()

    def publish():
        release = GitHubRelease(GitHubClient(REPOSITORY, github.model.api_url, TOKEN), ready)
        release.fill()
        release.publish()

    def prepare():
        github.reset()
        github.model.tags[TAG] = ready.commit
        start(github.model, files)

    prepare()
    publish()
    requests, uploads = github.requests, github.uploads()
    assert len(requests) > 10

    for number, request in enumerate(requests):
        prepare()
        github.fail_at(number, fault)
        if fault in (faults.killed_before, faults.killed_after):
            with pytest.raises(faults.Killed):
                publish()
        publish()
        assert github.requests[number].split()[0] == request.split()[0]
        assert_one_complete_release(github, files)
        was_refused = "?name=" in request and fault not in (
            faults.killed_after,
            faults.half_a_reply,
        )
        assert len(github.uploads()) == len(uploads) + was_refused, request


@pytest.mark.parametrize(
    "fault",
    [
        faults.timeout_after_acting,
        faults.dropped_connection,
        faults.lost_reply,
        faults.secondary_limit_without_advice,
    ],
)
def test_a_fault_at_the_first_try_of_every_write(tally, github, fault):
    tried = set()

    def once_each(exchange):
        write = (exchange.command, exchange.path)
        if exchange.command in ("POST", "PATCH") and write not in tried:
            tried.add(write)
            return fault
        return None

    github.fault = once_each
    assert main(["publish"]) == 0
    assert len(tried) == 5
    assert_one_complete_release(github, tally.files())


@pytest.mark.parametrize(
    ("victim", "ending"),
    [
        ("POST /api/v3", faults.lost_reply),
        ("name=manifest.json", faults.dropped_connection),
        ("PATCH", faults.lost_reply),
    ],
)
def test_a_real_kill(tally, github, victim, ending):
    def kill(exchange):
        process.kill()
        ending(exchange)
        ended.set()

    ended = threading.Event()
    github.fault = lambda it: kill if victim in f"{it.command} {it.path}" else None
    process = subprocess.Popen([sys.executable, "-c", WITHOUT_PAUSES])
    assert process.wait(120) not in (0, 1, 2)
    assert ended.wait(60)

    github.fault = lambda exchange: None
    assert main(["publish"]) == 0
    assert_one_complete_release(github, tally.files())
    assert github.uploads().count(ARCHIVE) == 1
