"""Reads a wheel's or an sdist's core metadata, and holds it to PyPI's rules for an upload."""

import io
from collections.abc import Iterator
from email.utils import parseaddr

import trove_classifiers
from packaging.metadata import ExceptionGroup, InvalidMetadata, Metadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from lce_build.verify.report import Rejected

_LONGEST_SUMMARY, _LONGEST_LABEL = 512, 32
_PRIVATE = "Private ::"


def parse_metadata(content: bytes) -> tuple[Metadata, list[str]]:
    """Returns the metadata, and the flaws in it that pip and PyPI let pass."""
    fields, unparsed = parse_email(content)
    warnings = [f"{name} is unknown, or cannot be read" for name in unparsed]
    if fields.get("metadata_version") == "2.0":  # Never a standard, but written for years.
        fields["metadata_version"] = "2.1"
    try:
        return Metadata.from_raw(fields), warnings
    except ExceptionGroup as group:
        errors = [error for error in group.exceptions if isinstance(error, InvalidMetadata)]
    early = [error for error in errors if "introduced in metadata version" in str(error)]
    if refused := [error for error in errors if error not in early]:
        raise Rejected(f"invalid METADATA: {'; '.join(map(str, refused))}")
    if any(error.field == "license-file" for error in early):
        del fields["license_files"]  # They may lie anywhere.
    return Metadata.from_raw(fields, validate=False), [*warnings, *map(str, early)]


def check_upload(content: bytes, name: str, version: Version) -> tuple[Metadata, list[str]]:
    """As `parse_metadata`, but rejects what PyPI would in a file of this `name` and `version`.

    What a private index or a test release may rightly have is only a warning.
    """
    metadata, warnings = parse_metadata(content)
    if (canonicalize_name(metadata.name), metadata.version) != (name, version):
        raise Rejected(
            f"its metadata says {metadata.name} {metadata.version}, but the file name says "
            f"{name} {version}"
        )
    rules = (_classifiers, _urls, _dependencies, _addresses, _texts)
    problems = [problem for rule in rules for problem in rule(metadata)]
    if "project-url" in parse_email(content)[1]:
        problems.append("two Project-URLs have the same label. Rename one.")
    if problems:
        raise Rejected("\n".join(["PyPI would refuse this metadata:", *problems]))
    if metadata.version.local:
        warnings.append(f"PyPI refuses a local version, such as +{metadata.version.local}")
    private = (each for each in metadata.classifiers or [] if each.startswith(_PRIVATE))
    return metadata, [*warnings, *(f"PyPI refuses the classifier '{each}'" for each in private)]


def _given(value: str | None) -> str:
    """A field's text. Older setuptools wrote UNKNOWN for none, which PyPI ignores."""
    return "" if value is None or value.strip() == "UNKNOWN" else value


def _classifiers(metadata: Metadata) -> Iterator[str]:
    for classifier in filter(_given, metadata.classifiers or []):
        if (successors := trove_classifiers.deprecated_classifiers.get(classifier)) is not None:
            remedy = f"Use '{successors[0]}'." if successors else "Remove it."
            yield f"the classifier '{classifier}' is deprecated. {remedy}"
        elif classifier not in trove_classifiers.classifiers and not classifier.startswith(
            _PRIVATE
        ):
            yield (
                f"the classifier '{classifier}' is unknown. Correct it, or upgrade "
                "trove-classifiers if it is new."
            )


def _urls(metadata: Metadata) -> Iterator[str]:
    older = {"Home-page": metadata.home_page, "Download-URL": metadata.download_url}
    urls = {field: url for field, value in older.items() if (url := _given(value))}
    for label, url in (metadata.project_urls or {}).items():
        if not 0 < len(label) <= _LONGEST_LABEL:
            yield f"the Project-URL label '{label}' must have 1 to {_LONGEST_LABEL} characters."
        urls[f"the Project-URL '{label}'"] = url
    for field, url in urls.items():
        if not url.lower().startswith(("http:", "https:")):
            yield f"{field} must be an http or https URL, and is '{url}'."


def _dependencies(metadata: Metadata) -> Iterator[str]:
    requirements = list(metadata.requires_dist or [])
    for text in [*(metadata.provides_dist or []), *(metadata.obsoletes_dist or [])]:
        try:
            requirements.append(Requirement(text))
        except InvalidRequirement:
            yield f"Provides-Dist and Obsoletes-Dist take requirements, and '{text}' is not one."
    for requirement in requirements:
        if requirement.url:  # Not quoted, as it may hold a password.
            yield f"{requirement.name} is named by a direct URL. Name a version of it instead."


def _addresses(metadata: Metadata) -> Iterator[str]:
    fields = {"Author-email": metadata.author_email, "Maintainer-email": metadata.maintainer_email}
    for field, value in fields.items():
        if address := parseaddr(_given(value))[1]:
            from email_validator import EmailNotValidError, validate_email  # Slow to import.

            try:
                validate_email(address, check_deliverability=False)
            except EmailNotValidError as error:
                yield f"{field} has the invalid address '{address}'. {error}"


def _texts(metadata: Metadata) -> Iterator[str]:
    if (length := len(metadata.summary or "")) > _LONGEST_SUMMARY:
        yield f"the summary has {length} characters. Shorten it to {_LONGEST_SUMMARY}."
    if _given(metadata.license) and metadata.license_expression:
        yield "it has both License and License-Expression. Keep only the expression."
    description = _given(metadata.description).strip()
    # Any Markdown or plain text renders.
    if description and (metadata.description_content_type or "text/x-rst").startswith("text/x-rst"):
        from readme_renderer import rst  # Slow to import.

        if rst.render(description, stream=(messages := io.StringIO())) is None:
            reason = messages.getvalue().strip().partition("\n")[0]
            yield (
                f"the description is not valid reStructuredText ({reason}). Correct it, or give "
                "its content type."
            )
