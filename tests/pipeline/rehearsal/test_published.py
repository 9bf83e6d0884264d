"""A rehearsal whose jobs all went green still fails unless the release is whole."""

from dataclasses import replace

import pytest

from lce_build.rehearsal.github import GitHubModel
from lce_build.rehearsal.published import Published, parse_checksums
from lce_build.system.errors import BuildError
from tests.pipeline.publish.projects import OTHER_WHEEL, TAG, WHEEL, doubler


@pytest.fixture(scope="module")
def checkout(rehearsal_host, tmp_path_factory):
    return doubler(tmp_path_factory.mktemp("doubler")).build()


@pytest.fixture
def published(checkout, tmp_path):
    model, files = GitHubModel(""), checkout.files()
    model.add_release(TAG, files)
    for name in (WHEEL, OTHER_WHEEL):
        (tmp_path / name).write_bytes(files[name])
    return Published(model.releases, "", tmp_path, parse_checksums(files["SHA256SUMS"].decode()))


def test_a_whole_release_passes(checkout, published):
    assert f"{TAG} is published whole, with 6 files." in published.check(checkout.plan)
    with pytest.raises(BuildError, match="a test release must publish and attest nothing"):
        published.check_nothing()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda it: it.releases.clear(), "is not the one release"),
        (lambda it: it.releases.append(replace(it.releases[0], draft=True)), "and 1 draft"),
        (lambda it: it.releases[0].assets.remove(asset(it, "double")), "double is missing"),
        (lambda it: setattr(asset(it, "double"), "content", b"x"), "does not match SHA256SUMS"),
        (lambda it: it.attested.pop("double"), "is not what provenance was asked for"),
        (lambda it: (it.index_folder / WHEEL).unlink(), f"do not have the same {WHEEL}"),
        (lambda it: (it.index_folder / WHEEL).write_text("x"), f"do not have the same {WHEEL}"),
    ],
)
def test_any_other_fails(checkout, published, damage, message):
    damage(published)
    plan = checkout.plan
    with pytest.raises(BuildError, match=message):
        published.check(replace(plan, publish=replace(plan.publish, index="pypi")))


def asset(published, name):
    return next(it for it in published.releases[0].assets if it.name == name)
