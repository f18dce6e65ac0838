"""Class names, from label files as people save them."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from acl.core import ArgumentError, ShapeError
from acl.core.errors import printable

MAX_LABEL_BYTES = 16 * 2**20
_MAX_CLASSES = 2**20
# "7 cat", "7: 'cat',", "7,cat", "7. cat" and the like; the braces are those of a printed Python dict.
_INDEXED = re.compile(r"""\{?\s*["']?(\d{1,9})["']?(?:\s*[:,;|=\t]|[.)]?\s)(.*)""")
_INDEX_LAST = re.compile(r"(.*)[,;\t]\s*(\d{1,9})")  # "cat,7"
_WORDNET_ID = re.compile(r"^n\d{8}[\s:,;]+")
_BACKGROUND = re.compile(r"_*(background|dummy|unlabell?ed|none|\?+)_*", re.IGNORECASE)


def parse_labels(data: bytes, origin: str) -> tuple[str, ...]:
    """The name of each class, in order. An index that the file skips has an empty name."""
    try:
        if len(data) > MAX_LABEL_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_LABEL_BYTES >> 20} MiB")
        labels = _parse(data.decode(json.detect_encoding(data)))
        if not any(labels):
            raise ValueError("it holds no labels")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ArgumentError(f"line {line} of {origin} is neither UTF-8 nor UTF-16 text; save it as UTF-8") from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise ArgumentError(f"cannot read labels from {origin}: {error}") from None
    return tuple(labels)


def fit_labels(labels: Sequence[str], classes: int) -> tuple[str, ...]:
    """One label for each of a model's `classes`, adding or dropping a background class at the front."""
    for candidates in (labels, list(filter(None, labels))):  # an empty line may be a class, or only spacing
        if len(candidates) == classes:
            return tuple(candidates)
    has_background = not labels[0] or _BACKGROUND.fullmatch(labels[0]) is not None
    if len(labels) == classes + 1 and has_background:
        return tuple(labels[1:])
    if (len(labels), classes) == (1000, 1001) and not has_background:  # the two forms of ImageNet
        return ("background", *labels)
    hint = ""
    if len(labels) == classes + 1:
        hint = f"; if the first, '{printable(labels[0])}', is a heading or the background class, remove it"
    raise ShapeError(f"the model scores {classes} classes, but there are {len(labels)} labels{hint}")


def _parse(text: str) -> list[str]:
    if "\0" in text:
        raise ValueError("it is not a text file")
    text = text.strip().removesuffix("\x1a")
    if re.match(r'\[\s*["\[\]{]|\{\s*["}]', text):
        try:
            return _from_json(json.loads(text))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON: {error}") from None
    lines = [line.strip() for line in re.split(r"\r*\n|\r", text)]
    filled = [line for line in lines if line.strip(",;")]
    if text.startswith("{"):
        filled = [line for line in [*filled[:-1], filled[-1].removesuffix("}")] if line not in ("", "{")]
    turned = [match.expand(r"\2,\1") if (match := _INDEX_LAST.fullmatch(line)) else "" for line in filled]
    matches = [_INDEXED.fullmatch(line) for line in filled]
    if not all(matches[1:]) and all(turned[1:]):
        matches = [_INDEXED.fullmatch(line) for line in turned]
    has_heading = len(matches) > 2 and matches[0] is None and all(matches[1:])  # such as "index,name"
    if has_heading and len(re.split(r"[,;\t]", filled[0].rstrip(",;"))) > 2:
        raise ValueError(f"it has the columns '{printable(filled[0])}'; keep only the index and the name")
    indexed = [(int(match[1]), _unquote(match[2].rstrip(",;"))) for match in matches if match]
    if indexed and len(indexed) == len(matches) - has_heading and _are_indices(indexed):
        return _by_index(indexed)
    return [_unquote(line) for line in lines]


def _are_indices(entries: Sequence[tuple[int, str]]) -> bool:
    """Not if they start high, or if most names are alike without them: "1 star", "2 stars"."""
    counts = Counter(name.casefold().removesuffix("s") for _, name in entries if not _BACKGROUND.fullmatch(name))
    return min(entries)[0] <= 1 and 2 * sum(count for count in counts.values() if count > 1) <= len(entries)


def _unquote(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > 1 and name[0] == name[-1] and name[0] in "\"'":
        name = "".join(next(csv.reader([name], delimiter="\t", quotechar=name[0])))
    return _WORDNET_ID.sub("", name)


def _from_json(document: Any) -> list[str]:
    if isinstance(document, list):
        return [_json_name(entry) for entry in document]
    for key in ("id2label", "labels", "names", "classes"):
        if isinstance(document.get(key), dict | list):
            return _from_json(document[key])
    if all(type(index) is int and index >= 0 for index in document.values()):
        return _by_index((index, name) for name, index in document.items())
    for key in document:
        if not key.strip().isdecimal():
            raise ValueError(f"the key '{printable(key)}' is no class index")
    return _by_index((int(key), _json_name(entry)) for key, entry in document.items())


def _json_name(entry: Any) -> str:
    """A name, or Keras's pair of a WordNet id and a name."""
    name = entry[-1] if isinstance(entry, list) and entry else entry
    if not isinstance(name, str):
        raise ValueError(f"the entry {printable(json.dumps(entry))} is no class name")
    return name


def _by_index(entries: Iterable[tuple[int, str]]) -> list[str]:
    names: dict[int, str] = {}
    for index, name in entries:
        if index in names:
            raise ValueError(f"the index {index} appears twice")
        if index >= _MAX_CLASSES:
            raise ValueError(f"the index {index} is beyond the limit of {_MAX_CLASSES} classes")
        names[index] = name
    return [names.get(index, "") for index in range(max(names, default=-1) + 1)]
