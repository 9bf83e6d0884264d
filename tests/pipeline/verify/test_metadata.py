"""The metadata that PyPI would refuse, in wheels and in sdists."""

import zipfile

import pytest

from lce_build.verify.artifact import verify_artifact
from lce_build.verify.report import Method
from lce_build.verify.sdist import inspect_sdist
from tests.pipeline.verify.test_any_wheel import pack


@pytest.fixture(params=["wheel", "sdist"])
def check(request, tmp_path):
    """Returns the metadata check of a file that has these further lines of metadata."""

    def check(lines, version="1"):
        text = f"Metadata-Version: 2.4\nName: thing\nVersion: {version}\n{lines}\n"
        stem = f"thing-{version}"
        if request.param == "wheel":
            # For a platform that nothing runs, so that it is only inspected.
            report = verify_artifact(pack(tmp_path, "py3-none-win32", {}, text, stem), None)
        else:
            with zipfile.ZipFile(sdist := tmp_path / f"{stem}.zip", "w") as archive:
                archive.writestr(f"{stem}/PKG-INFO", text)
                archive.writestr(f"{stem}/setup.py", "raise SystemExit(1)")
            report = inspect_sdist(sdist)
        assert report.method is Method.INSPECTED
        return next(each for each in report.checks if each.name == "metadata")

    return check


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("Classifier: Topic :: Doubling", "'Topic :: Doubling' is unknown"),
        ("Classifier: Natural Language :: Ukranian", "Use 'Natural Language :: Ukrainian'"),
        (f"Project-URL: {'a' * 33}, https://example.org", "must have 1 to 32 characters"),
        ("Project-URL: , https://example.org", "must have 1 to 32 characters"),
        ("Project-URL: Source, example.org", "'Source' must be an http or https URL"),
        ("Project-URL: Source", "'Source' must be an http or https URL"),
        ("Project-URL: A, https://example.org\nProject-URL: A, http://example.org", "same label"),
        ("Home-page: git@example.org:thing", "Home-page must be"),
        ("Download-URL: ftp://example.org", "Download-URL must be"),
        ("Requires-Dist: a @ https://u:s3cret@example.org/a.zip", "a is named by a direct URL"),
        ("Requires-Dist: a @ file:///a ; extra == 'b'", "a is named by a direct URL"),
        ("Obsoletes-Dist: a @ file:///a", "a is named by a direct URL"),
        ("Provides-Dist: a b", "'a b' is not one"),
        (f"Summary: {'a' * 513}", "the summary has 513 characters"),
        ("Summary: two\n lines", "single line"),
        ("Author-email: Zoe <zoe@localhost>", "Author-email has the invalid address"),
        ("Maintainer-email: nobody", "Maintainer-email has the invalid address"),
        ("License: MIT\nLicense-Expression: MIT", "both License and License-Expression"),
        ("License-Expression: Do as you like", "license-expression"),
        ("License-File: COPYING", "COPYING"),
        ("Dynamic: version", "dynamic"),
        ("Description-Content-Type: text/html", "content-type"),
        ("\n.. nonsense::", "not valid reStructuredText"),
        ("Description-Content-Type: text/x-rst\n\n`open", "not valid reStructuredText"),
    ],
)
def test_what_pypi_refuses_fails(check, lines, message):
    result = check(lines)
    assert result.passed is False
    assert message in result.detail
    assert "s3cret" not in result.detail


@pytest.mark.parametrize(
    "lines",
    [
        "Classifier: Typing :: Typed\nRequires-Dist: a>=1\nLicense-Expression: MIT",
        f"Project-URL: {'a' * 32}, https://example.org\nSummary: {'a' * 512}",
        "Author-email: Zoe <zoe@example.org>, Al <al@example.org>",
        "Home-page: UNKNOWN\nAuthor-email: UNKNOWN\n\nUNKNOWN",
        "Description-Content-Type: text/markdown\n\n`open",
        "\nThing\n=====\n\nIt doubles.",
    ],
)
def test_what_pypi_accepts_passes(check, lines):
    result = check(lines)
    assert (result.passed, result.detail) == (True, "thing 1")


@pytest.mark.parametrize(
    ("lines", "version", "message"),
    [("Classifier: Private :: Do Not Upload", "1", "'Private ::"), ("", "1+test", "local version")],
)
def test_what_suits_another_index_is_a_warning(check, lines, version, message):
    result = check(lines, version)
    assert result.passed and result.is_noteworthy
    assert message in result.detail
