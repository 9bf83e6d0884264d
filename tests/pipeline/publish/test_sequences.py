"""Random orders of building, verifying, meddling, `manifest` and `publish`, against a model."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from lce_build.cli import main

from . import github_server
from .projects import LINUX, TAG, WINDOWS
from .test_records import as_unverified_assets, edit_manifest

pytestmark = pytest.mark.slow

HOSTS = ("linux-x86_64", "windows-x86_64")


class Maintainer:
    """Remembers every verdict by itself, so the records are not their own judge."""

    def __init__(self, checkout, github, seed):
        self.checkout, self.github, self.random = checkout, github, random.Random(seed)
        self.passed, self.failed = set(self.wheels().items()), set()
        self.history, self.outcomes, self.builds = [], Counter(), 0

    def wheels(self):
        files = sorted(self.checkout.files().items())
        return {name: content for name, content in files if name.lower().endswith(".whl")}

    def is_fit(self, name, content):
        return (name, content) in self.passed and content not in self.failed

    def step(self):
        weights = {"build": 2, "verify": 5, "rename": 2, "remove": 1, "mend": 2, "forge": 1}
        weights |= {"manifest": 4, "publish": 5}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        name = self.random.choice([*self.wheels()] or [None])
        self.history.append((action, name))
        if name or action == "mend":
            getattr(self, action)(name)

    def build(self, name):
        """There are few variants, so that bytes come back that were judged before."""
        self.checkout.add_wheel(name, self.random.choice(["", "other"]), verified=False)

    def verify(self, name, passes=None):
        passes = passes or self.random.random() < 0.6
        host = self.random.choice([*HOSTS, None] if passes else HOSTS)
        self.checkout.record(name, "linux-x86_64", host=host, passed=passes)
        content = self.wheels()[name]
        if passes:
            self.passed.add((name, content))
        else:
            self.failed.add(content)

    def rename(self, name):
        other = self.random.choice(
            [WINDOWS, name.replace("cp310", "cp39"), name.lower(), name.upper()]
        )
        (self.checkout.dist / name).replace(self.checkout.dist / other)
        self.manifest(other)

    def remove(self, name):
        (self.checkout.dist / name).unlink()

    def mend(self, _):
        """However bad things were, a new build that passes can be released."""
        for name in self.wheels():
            self.remove(name)
        self.builds += 1
        for name in (LINUX, WINDOWS):
            self.checkout.add_wheel(name, f"build = {self.builds}", verified=False)
            self.verify(name, passes=True)
        assert main(["manifest"]) == 0, self.history

    def forge(self, _):
        if "manifest.json" in self.checkout.files():
            edit_manifest(self.checkout, as_unverified_assets)

    def manifest(self, _):
        if main(["manifest"]) == 0:
            assert all(self.is_fit(*wheel) for wheel in self.wheels().items()), self.history

    def publish(self, _):
        """A run that is killed leaves a draft for the next."""
        github, sent, outcome = self.github, {}, "killed"
        last = len(github.requests) + self.random.randrange(5, 30)

        def watch(exchange):
            if exchange.is_upload:
                sent[exchange.path.partition("?name=")[2]] = exchange.body
            return github_server.killed_after if exchange.number == last else None

        github.fault = watch
        with suppress(github_server.Killed):
            outcome = "refused" if main(["publish"]) else "published"
        self.outcomes[outcome] += 1
        public = [release.files() for release in github.first_seen.values()]
        for files in (sent, *public):
            wheels = [it for it in files.items() if it[0].lower().endswith(".whl")]
            assert all(self.is_fit(*wheel) for wheel in wheels), self.history
        for files in public:
            assert all(any(it in name for name in files) for it in ("linux", "win")), self.history
            commit = github.model.tags[TAG]
            github.reset()
            github.model.tags[TAG] = commit


@pytest.mark.parametrize("seed", range(4))
def test_no_wheel_is_sent_that_failed_or_was_never_checked(fast_sum, rebuild, github, seed):
    if seed % 2:
        rebuild(fast_sum.edit("release.yaml", '"*.whl"', f"{LINUX}, {WINDOWS}"))
    maintainer = Maintainer(fast_sum, github, seed)
    for _ in range(150):
        maintainer.step()
    assert maintainer.outcomes.keys() == {"killed", "published", "refused"}
