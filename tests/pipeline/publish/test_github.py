import tracemalloc

import pytest

from lce_build.cli import main
from lce_build.publish import retries
from lce_build.publish.manifest import assemble
from lce_build.publish.notes import MARK
from lce_build.rehearsal.github import READ_ONLY_TOKEN, TOKEN, Reply, failure

from . import github_server as faults
from .projects import ARCHIVE, TAG


def refusal(capsys, *options, code=1):
    assert main(["publish", *options]) == code
    return capsys.readouterr().err


def reply_with(reply):
    return lambda exchange: exchange.send(reply)


def fail_once(github, wanted, fault):
    def first_match(exchange):
        matches = [request for request in github.requests if wanted in request]
        return fault if wanted in github.requests[exchange.number] and len(matches) == 1 else None

    github.fault = first_match


def test_a_release_is_published_once(doubler, github, clock, capsys):
    assert main(["publish"]) == 0
    (release,) = github.model.releases
    assert release.files() == doubler.files()
    assert (release.name, release.draft, release.prerelease) == (TAG, False, False)
    assert capsys.readouterr().out.endswith(f"/releases/{release.id}\n")
    writes = github.writes()
    assert clock.naps == [1] * len(writes)

    assert main(["publish"]) == 0
    assert github.writes() == writes


def test_a_release_candidate_is_a_prerelease(tally, github, rebuild):
    (tally.root / "VERSION").write_text("2.0.0-rc.1\n")
    rebuild(tally)
    assert main(["publish"]) == 0
    (release,) = github.model.releases
    assert release.tag_name == "v2.0.0-rc.1"
    assert (release.prerelease, release.make_latest) == (True, "false")


def test_a_published_release_with_other_files_is_left_alone(tally, github, capsys):
    github.model.add_release(TAG, {**tally.files(), ARCHIVE: b"older"})
    assert f"other bytes for them: {ARCHIVE}. It was left as it is" in refusal(capsys)
    assert github.writes() == []


def test_a_maintainers_draft_keeps_its_words(tally, github):
    draft = github.model.add_release(TAG, draft=True, body=f"Faster!\r\n\r\n{MARK}\nOld table")
    assert main(["publish"]) == 0
    assert github.model.releases == [draft]
    assert draft.body.startswith(f"Faster!\n\n{MARK}\n\n## Changes")
    assert "Old table" not in draft.body


def test_a_strangers_file_in_the_draft_is_neither_deleted_nor_published(tally, github, capsys):
    github.model.add_release(TAG, {"slides.pdf": b"x"}, draft=True)
    assert "not of this release: slides.pdf" in refusal(capsys)
    assert github.writes() == []


def test_of_several_drafts_only_our_blank_ones_are_deleted(tally, github, capsys):
    github.model.add_release(TAG, draft=True, body=MARK)
    kept, other = (github.model.add_release(TAG, draft=True, body=text) for text in "ab")
    assert "has several drafts" in refusal(capsys)
    assert github.writes() == []
    github.model.releases.remove(other)
    assert main(["publish"]) == 0
    assert github.model.releases == [kept]


@pytest.mark.parametrize("fault", [faults.lost_reply, faults.answer])
def test_a_listing_that_lags_causes_no_second_draft(tally, github, fault):
    github.model.lag = 3
    fail_once(github, "POST /api/v3", fault)
    assert main(["publish"]) == 0
    assert github.most_drafts == 1


@pytest.mark.parametrize("gives_digests", [True, False])
def test_an_upload_that_arrives_damaged_is_replaced(tally, github, gives_digests):
    def damage(exchange):
        exchange.body = exchange.body.swapcase()
        faults.answer(exchange)

    github.model.gives_digests = gives_digests
    fail_once(github, ARCHIVE, damage)
    assert main(["publish"]) == 0
    assert github.model.releases[0].files() == tally.files()


@pytest.mark.parametrize("wanted", [ARCHIVE, "/storage/"])
def test_a_passing_404_is_tried_again(tally, github, wanted):
    github.model.gives_digests = False
    fail_once(github, wanted, reply_with(failure(404, "Not Found")))
    assert main(["publish"]) == 0
    assert github.model.releases[0].files() == tally.files()


def test_a_file_that_changes_after_the_gate_is_never_published(tally, github, capsys):
    def change(exchange):
        (tally.dist / ARCHIVE).write_bytes(b"rebuilt meanwhile")
        faults.answer(exchange)

    github.fail_at(0, change)
    assert "changed while it was being published" in refusal(capsys)
    assert github.first_seen == {}


def test_a_tag_that_moves_during_the_upload_stops_the_release(tally, github, capsys):
    def move(exchange):
        github.model.tags[TAG] = "ab" * 20
        faults.answer(exchange)

    fail_once(github, "SHA256SUMS", move)
    assert f"{TAG} is at ababababab in acme/tool" in refusal(capsys)
    assert github.first_seen == {}


def test_a_tag_must_be_pushed(tally, github, capsys):
    github.model.tags.clear()
    assert f"acme/tool has no tag {TAG}. Push it" in refusal(capsys)
    assert github.writes() == []


def test_retries_are_bounded(tally, github, clock, capsys):
    github.fault = lambda exchange: faults.bad_gateway if "SHA256SUMS" in exchange.path else None
    assert "gave up after 7 tries: GitHub answered 502" in refusal(capsys)
    assert [nap for nap in clock.naps if nap > 1] == [2, 4, 8, 16, 32, 64]
    assert github.first_seen == {}


def test_progress_renews_the_tries(tally, github):
    github.fault = lambda it: (
        faults.bad_gateway if it.is_upload and len(github.uploads()) % 5 else None
    )
    assert main(["publish"]) == 0
    assert len(github.uploads()) == 15


def test_a_limit_of_hours_is_not_waited_for(tally, github, clock, capsys):
    github.fail_at(0, reply_with(failure(429, "Slow down", retry_after=3 * 3600)))
    assert "rate limit is reached for 180 minutes" in refusal(capsys)
    assert clock.naps == []


def test_silence_times_out(tally, github, monkeypatch, capsys):
    monkeypatch.setattr(retries, "TIMEOUTS", (60, 0.5))
    fail_once(github, ARCHIVE, lambda exchange: exchange.rfile.read())
    assert main(["publish"]) == 0
    assert f"timed out when trying to upload {ARCHIVE}" in capsys.readouterr().err


@pytest.mark.slow
def test_a_slow_upload_is_streamed_and_outlasts_the_timeout(tally, github, monkeypatch):
    size, peaks = 48 << 20, []
    with (tally.dist / ARCHIVE).open("wb") as file:
        file.truncate(size)
    assemble(tally.plan)
    parse_request = faults.Exchange.parse_request

    def before_the_body(exchange):
        if ARCHIVE.encode() in exchange.raw_requestline:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return parse_request(exchange)

    monkeypatch.setattr(faults.Exchange, "parse_request", before_the_body)
    monkeypatch.setattr(retries, "TIMEOUTS", (1.5, 60))
    github.seconds_per_mib = 0.05
    fail_once(github, "/assets?per_page", lambda it: (tracemalloc.start(), faults.answer(it)))
    assert main(["publish"]) == 0
    (peak,) = peaks
    assert 0 < peak < size / 10


@pytest.mark.parametrize(
    ("token", "code", "message"),
    [
        ("", 2, "there is no token"),
        ("an-expired-token", 1, "wrong or has expired"),
        (READ_ONLY_TOKEN, 1, "403 (Resource not accessible by integration) when asked to create"),
    ],
)
def test_a_missing_or_weak_token_is_told_the_permission(
    tally, monkeypatch, capsys, token, code, message
):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    error = refusal(capsys, code=code)
    assert message in error
    assert "'Contents: write'" in error
    assert not token or token not in error


def test_a_token_may_be_pasted_with_a_newline_but_not_split(tally, monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GH_TOKEN", f"{TOKEN}\r\n{TOKEN}")
    assert TOKEN not in refusal(capsys, code=2)
    monkeypatch.setenv("GH_TOKEN", f"{TOKEN}\r\n")
    assert main(["publish"]) == 0


def test_wrong_destinations_are_named(tally, github, monkeypatch, capsys):
    assert "Check the repository's name" in refusal(capsys, "--repository=acme/typo")
    assert "--repository: 'tool' is not a" in refusal(capsys, "--repository=tool", code=2)
    github.fault = lambda exchange: reply_with(Reply(200, b"<html>Sign in</html>"))
    assert "ends in /api/v3" in refusal(capsys)
    monkeypatch.delenv("GITHUB_REPOSITORY")
    assert "Pass --repository" in refusal(capsys, code=2)


def test_release_yaml_overrides_the_environment(tally, github, rebuild, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/fork")
    monkeypatch.setenv("GITHUB_API_URL", f"{github.model.api_url}/elsewhere")
    settings = f"  repository: acme/tool\n  api_url: {github.model.api_url}/\n"
    rebuild(tally.append("release.yaml", f"{settings}  tag: tally/{{version}}\n"))
    assert main(["publish"]) == 0
    assert github.model.releases[0].tag_name == "tally/1.0.0"


def test_a_test_that_forgets_the_address_meets_the_dead_end(originals, strays, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    config = next(iter(originals.values())).root / "release.yaml"
    assert "answered 400" in refusal(capsys, f"--config={config}", "--repository=acme/tool")
    assert strays.pop() == "GET /repos/acme/tool HTTP/1.1"
