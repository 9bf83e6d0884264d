"""Reads YAML without guessing.

Every scalar stays text until its reader asks for a type, so `3.10`, `5:30` and `no` never turn
into 3.1, 330 and False. Every value remembers its line, for errors.
"""

import codecs
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from lce_build.system.errors import UsageError, suggest

MAX_BYTES = 256 << 10

_NULLS = {"", "~", "null", "Null", "NULL"}
_DEFAULT_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


@dataclass(frozen=True)
class Value:
    path: Path
    name: str
    """Where it is, such as "verify.timeout"."""
    node: yaml.Node

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def error(self, problem: str) -> UsageError:
        where = f"{self.path}:{self.node.start_mark.line + 1}"
        return UsageError(": ".join(filter(None, [where, self.name, problem])))

    def text(self) -> str:
        self._expect(yaml.ScalarNode, "a single value")
        if "\0" in self.node.value:
            raise self.error("holds a NUL character. Remove it.")
        return str(self.node.value).strip()

    def integer(self, lowest: int, highest: int) -> int:
        text = self.text()
        if not re.fullmatch(r"0|[1-9][0-9]{0,17}", text) or not lowest <= int(text) <= highest:
            raise self.error(f"expected a whole number from {lowest} to {highest}, not '{text}'.")
        return int(text)

    def items(self, *, may_be_empty: bool = False) -> list["Value"]:
        self._expect(yaml.SequenceNode, "a list, such as [a, b]")
        if not self.node.value and not may_be_empty:
            raise self.error("the list is empty. Fill it in, or remove it.")
        return [Value(self.path, self.name, child) for child in self.node.value]

    def entries(
        self, allowed: Collection[str] | None = None, *, keep_case: bool = False
    ) -> dict[str, "Value"]:
        """Returns a mapping's values by lower-case key. `allowed` limits the keys."""
        self._expect(yaml.MappingNode, "`key: value` lines")
        values: dict[str, Value] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in self.node.value:
            written = Value(self.path, self.name, key_node)
            key = written.text() if keep_case else written.text().lower()
            if allowed is not None:
                key = re.sub(r"[- ]", "_", key)
                if key not in allowed:
                    raise written.error(f"unknown key '{written.text()}'. {suggest(key, allowed)}")
            if key in values:
                raise written.error(f"'{key}' is already set on line {lines[key]}. Remove one.")
            lines[key] = key_node.start_mark.line + 1
            values[key] = Value(self.path, f"{self.name}.{key}".lstrip("."), value_node)
        return values

    def fields(self, required: Collection[str], optional: Collection[str] = ()) -> "Fields":
        """Returns the values of a mapping with fixed keys."""
        values = self.entries([*required, *optional])
        for key in required:
            if key not in values:
                raise self.error(f"the key '{key}' is missing. Add it.")
        return Fields(values)

    def with_content(self, content: object) -> "Value":
        """Makes a value on this one's line from text, lists, dicts and other values."""
        if isinstance(content, Value):
            return content
        mark, tag = self.node.start_mark, "tag:yaml.org,2002:"
        node: yaml.Node = yaml.ScalarNode(f"{tag}str", content, mark, style="'")
        if isinstance(content, list):
            node = yaml.SequenceNode(
                f"{tag}seq", [self.with_content(v).node for v in content], mark
            )
        elif isinstance(content, dict):
            pairs = [
                (self.with_content(k).node, self.with_content(v).node) for k, v in content.items()
            ]
            node = yaml.MappingNode(f"{tag}map", pairs, mark)
        return Value(self.path, self.name, node)

    def _expect(self, kind: type[yaml.Node], description: str) -> None:
        if self.node.tag not in _DEFAULT_TAGS:
            raise self.error(f"the tag {self.node.tag} means nothing here. Quote or remove it.")
        if _is_null(self.node):
            raise self.error(f"has no value. Give it {description}.")
        if not isinstance(self.node, kind):
            raise self.error(f"expected {description}.")


class Fields(dict[str, Value]):
    def items_of(self, key: str) -> list[Value]:
        """Returns the items of an optional list."""
        return self[key].items() if key in self else []


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style is None and node.value in _NULLS


def read_yaml(path: Path) -> Value:
    text = _read_text(path)
    try:
        nodes = yaml.compose_all(text, Loader=yaml.BaseLoader)
        documents = [Value(path, "", node) for node in nodes if not _is_null(node)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: holds a control character. Remove it.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a configuration.") from None
    if not documents:
        raise UsageError(f"{path} is empty. Start it with `version: 2`.")
    if len(documents) > 1:
        raise documents[1].error("a second document starts here. Remove the `---` above it.")
    return documents[0]


def encoding_of(content: bytes) -> str:
    """Names the encoding that a byte-order mark says, or else UTF-8."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise UsageError(
            f"{path} is over the limit of {MAX_BYTES >> 10} KiB. Is it the right file?"
        )
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: is not UTF-8. Save the file in that encoding.") from None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> UsageError:
    line = error.problem_mark.line if error.problem_mark else 0
    problem = f"{error.problem}."
    if error.context and error.context_mark:
        problem = f"{error.problem}, {error.context} from line {error.context_mark.line + 1}."
    if "\t" in "".join(text.splitlines()[line : line + 1]):
        problem += " Use spaces in place of tabs."
    if (position := text.find("\N{NO-BREAK SPACE}")) >= 0:
        pasted_line = text.count("\n", 0, position) + 1
        problem += f" Line {pasted_line} holds a no-break space; retype it as a plain one."
    return UsageError(f"{path}:{line + 1}: not valid YAML: {problem}")
