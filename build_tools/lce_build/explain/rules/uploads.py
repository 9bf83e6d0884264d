"""Uploads that an index or a release page refused."""

from dataclasses import replace

from lce_build.explain.explanation import Kind
from lce_build.explain.rule import Rule, Weight

_CLUES = (
    "error:",
    "error ",
    "fail",
    "http 4",
    "already",
    "not ",
    "invaliddistribution",
    "noninteractive",
    "error]",
    "unauthorized",
    "denied",
    "credentials",
    "forbidden",
    "-publisher",
)
_REFUSALS = (
    r"^(?:ERROR {1,8})?HTTPError: [45]\d\d [\w ]{1,40} from http",
    r"^HTTPError: [45]\d\d .{1,600} for url: \S{1,200}/pypi/?$",
    r"[Uu]pload failed (?:\(|with status code )[45]\d\d",
    r"Failed to (?:publish|upload) .{1,400}\.(?:whl|gz)",
    r"(?:HTTPError|ConnectionError|SSLError)\b.{1,400}/legacy/",
    r"^(?:UploadError: |HTTP Error 4\d\d: .{1,200}/help/)",
    r"^HTTP 4\d\d: .{1,200}/releases\b|ReleaseAsset.{1,20}already.exists",
    r"Validation Failed.{1,200}already_exists|GitHub release failed with status: 4",
    r"release with the same tag name already exists|^error: failed to publish to registry",
    r"Trusted publishing exchange failure",
    r"^(?:ERROR {1,8})?(?:InvalidDistribution|NonInteractive): ",
    r"Failed to CreateArtifact|GitHub answered 4\d\d .{0,400}when asked to (?:upload|create)",
    r"^error: twine failed:",
    r"^(?:\* )?`?invalid-(?:pending-)?publisher|OpenID Connect token retrieval failed",
    r"Failed to (?:publish|upload) .{0,200}(?:to https?://|release asset)|Missing credentials for ",
    r"Validation Failed.{0,40}\"resource\": ?\"Release|POST https://uploads\.\S{1,400} [45]\d\d",
    r"^[45]\d\d [\w ]{1,40} - PUT https?:|^code ENEEDAUTH|cannot publish over the previously",
    r"^denied: |requested access to the resource is denied$|failed to push \S{1,300}: ",
    r"Distribution already exists\. Please|^Conflict: \(.file .{1,400} already exists",
    r"crate .{1,100} (?:is already uploaded|already exists on)",
    r"Invalid or non-existent authentication",
    r"(?:Error:|\[ERROR\]) {1,2}\(.{0,200}(?:Authorization|token|[Ss]torage"
    r"|quota).{0,400}, 40[123]\)$",
    r"`long_description` has syntax errors|binstar_client\.errors\.(?:Unauthorized|Conflict)",
)
_HTTP_ERRORS = (
    r"^(?:[\w.]{0,30}HTTPError: |HTTP Error )[45]\d\d\b|^4\d\d Client Error: ",
    r"(?:Error:|\[ERROR\]|Conflict:|Unauthorized:) {1,2}\(.{1,600}, [45]\d\d\)$",  # anaconda
    r"Resource not accessible by integration|Bad credentials|^(?:Client|Server) error '[45]\d\d ",
    r"(?:ConnectionError|SSLError|Max retries exceeded|ProtocolError)\b",
)
_UPLOADING = (
    r"(?m)^\W{0,4}(?:Uploading|Publishing) |UploadError|Content received from server"
    r"|[/\\](?:twine|binstar_client|upload(?:er)?\.py)\b|gh-release|gh release"
    r"|[Cc]reating .{0,20}release"
)
REMEDY = (
    "The reason is on this line or just below (twine: --verbose). Check the metadata with "
    "`twine check --strict`. After a 5xx status or a broken connection, try again."
)


def _refusal(reason: str, cause: str, remedy: str) -> tuple[Rule, Rule]:
    """Returns the rules for a refused upload. A bare HTTP error needs a sign of an upload."""
    named = Rule(Kind.UPLOAD_REFUSED, Weight.ERROR, _CLUES, _REFUSALS, cause, remedy, (), (reason,))
    return named, replace(named, wordings=_HTTP_ERRORS, context=(reason, _UPLOADING))


UPLOAD_RULES = (
    *_refusal(
        r"already[\s_]{1,3}(?:exists|been\sused)|previously\sused|409.{1,2}Conflict|publish over"
        r"|already uploaded",
        "A file or a release of that name already exists.",
        "Release a new version, since PyPI never takes a file's name twice. To finish a partial "
        "upload, pass --skip-existing to twine, or --clobber to gh.",
    ),
    *_refusal(
        r"unsupported\splatform\stag",
        "The index does not take wheels with this platform tag, such as linux_x86_64.",
        "Upload the manylinux or musllinux wheel that `auditwheel repair` makes from it.",
    ),
    *_refusal(
        r"(?i:too\slarge|quota|\b413\b|size must be less|size is not included)",
        "The file or the project is larger than the server allows.",
        "Strip the binaries or split the package, or ask for a higher limit.",
    ),
    *_refusal(
        r"[ (]40[13]\b|[Tt]rusted publishing|NonInteractive|-publisher|not accessible|credentials"
        r"|denied|E40[13]|ENEEDAUTH",
        "The credentials are missing or wrong, or do not cover this project.",
        "Check the token and its scope. A trusted publisher must match the repository, workflow "
        "and environment, and needs `id-token: write`; a GitHub release needs `contents: write`.",
    ),
    *_refusal(
        "",
        "An upload was refused, or did not go through.",
        REMEDY,
    ),
)
