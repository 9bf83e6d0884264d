"""What a wheel's page on PyPI links to."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urldefrag

import pytest
from markdown_it import MarkdownIt
from packaging.metadata import Metadata

from lce_build.config.release_file import read_plan
from lce_build.system.errors import UsageError
from lce_build.wheels.project_page import has_relative_links, repository_page, with_links

ROOT = Path(__file__).parents[3]
HOME = "https://git.example/owner/name"
HEADERS = "Metadata-Version: 2.4\nName: a\nVersion: 1\nDescription-Content-Type: text/markdown\n"


def page(text, readme="README.md", headers=HEADERS):
    return Metadata.from_email(with_links(f"{headers}\n{text}".encode(), readme, HOME, "v1"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[a](docs/a.md#b)", "[a](HOME/blob/v1/docs/a.md#b)"),
        ('[a](./a.md "Title")', '[a](HOME/blob/v1/a.md "Title")'),
        ("[a](<Zoë's b.md>)", "[a](<HOME/blob/v1/Zo%C3%AB%27s%20b.md>)"),
        ("[![a](a.png)](b.md)", "[![a](HOME/raw/v1/a.png)](HOME/blob/v1/b.md)"),
        ("[a]\r\n\r\n[a]: a.md\r\n", "[a]\r\n\r\n[a]: HOME/blob/v1/a.md\r\n"),
        ('<img src="a.svg">', '<img src="HOME/raw/v1/a.svg">'),
        ("[a](a)\n```\nf[0](a)\n```", "[a](HOME/blob/v1/a)\n```\nf[0](a)\n```"),
        (r"[a](a\_(1).md)", "[a](HOME/blob/v1/a_%281%29.md)"),
        ("[a]\n\n[a]:\n  a.md", "[a]\n\n[a]:\n  HOME/blob/v1/a.md"),
        ('<a href="a b.md">a</a>', '<a href="HOME/blob/v1/a%20b.md">a</a>'),
        ("[a](http://[bad)", None),
        ("`f[0](a)` [a](#b) [c](https://c.example) [d](mailto:d@c.example)", None),
    ],
)
def test_relative_links_lead_to_the_tag(text, expected):
    assert page(text).description == (expected or text).replace("HOME", HOME)
    assert has_relative_links(f"{HEADERS}\n{text}".encode()) == bool(expected)


def test_links_are_relative_to_the_readme_or_the_root():
    described = page("[a](../a) [b](b) [c](/c)", "docs/about.md").description
    assert described == "[a](B/a) [b](B/docs/b) [c](B/c)".replace("B", f"{HOME}/blob/v1")


def test_a_projects_own_urls_stand():
    assert page("").project_urls["Release notes"] == f"{HOME}/releases/tag/v1"
    own = page("", headers=f"{HEADERS}Project-URL: Home, https://a.example\n")
    assert own.project_urls == {"Home": "https://a.example"}


def test_every_link_of_the_engines_page_names_a_file():
    distribution = read_plan(ROOT / "release.yaml").bazel.distribution
    metadata = with_links(distribution.metadata, distribution.readme, HOME, "v1")
    html = MarkdownIt("js-default").render(Metadata.from_email(metadata).description)
    links = [urldefrag(link).url for link in re.findall(r'href="([^"]+)', html)]
    own = [link.removeprefix(f"{HOME}/blob/v1/") for link in links if link.startswith(HOME)]
    assert all(link.startswith("https://") for link in links)
    assert own
    assert [name for name in own if not (ROOT / name).is_file()] == []


def test_release_yaml_names_the_repository_or_else_the_workflow_does(monkeypatch):
    plan = read_plan(ROOT / "release.yaml")
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    assert repository_page(plan) is None
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    assert repository_page(plan) == HOME
    named = replace(plan.publish, repository="a/b", api_url="https://own.example/api/v3")
    assert repository_page(replace(plan, publish=named)) == "https://own.example/a/b"
    monkeypatch.setenv("GITHUB_REPOSITORY", "a/b\nRequires-Dist: c")
    with pytest.raises(UsageError, match="not a repository"):
        repository_page(plan)
