import json

import pytest

from acl.core import ArgumentError, ShapeError
from acl.graph.labels import fit_labels, parse_labels

NAMES = ("tench, Tinca tinca", "café au lait", "potter's wheel", "3 toed sloth")
PLAIN = "\n".join(NAMES) + "\n"


def indexed(form):
    return "\n".join(form.format(index, name) for index, name in enumerate(NAMES))


FORMS = {
    "plain": PLAIN,
    "no last newline": PLAIN.strip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "doubled cr": PLAIN.replace("\n", "\r\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "blank lines around": f"\n{PLAIN}\n \n",
    "double spaced": PLAIN.replace("\n", "\n\n"),
    "trailing spaces": PLAIN.replace("\n", " \t\n"),
    "no-break spaces": PLAIN.replace(" ", "\xa0"),
    "quoted": indexed('"{1}"'),
    "index and space": indexed("{} {}"),
    "index and tab": indexed("{}\t{}"),
    "index and colon": indexed("{}:{}"),
    "index and stop": indexed("{}. {}"),
    "shuffled indices": "\n".join(reversed(indexed("{:03}  {}").split("\n"))),
    "csv with a heading": "id,name\n" + indexed('{},"{}"'),
    "index last": indexed("{1}\t{0}"),
    "index last with a heading": "name,id\n" + indexed('"{1}",{0}'),
    "semicolons": indexed("{};{};"),
    "printed dict": "{" + indexed(" {}: {!r},").rstrip(",") + "}",
    "wordnet ids": indexed("n0144076{} {}"),
    "json list": json.dumps(NAMES, indent=1),
    "json map": json.dumps(dict(reversed(list(enumerate(NAMES))))),
    "json map to indices": json.dumps({name: index for index, name in enumerate(NAMES)}),
    "keras": json.dumps({index: ["n01440764", name] for index, name in enumerate(NAMES)}),
    "hugging face config": json.dumps({"depth": 50, "id2label": dict(enumerate(NAMES))}),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_names(form, encoding):
    assert fit_labels(parse_labels(FORMS[form].encode(encoding), "the file"), len(NAMES)) == NAMES


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0 person\n1 bicycle\n3 motorcycle", ("person", "bicycle", "", "motorcycle")),
        ("20 km/h\n30 km/h", ("20 km/h", "30 km/h")),
        ("1 euro\n2 euro\n5 euro", ("1 euro", "2 euro", "5 euro")),
        ("1 cent\n2 cents\n1 Euro\n2 euros", ("1 cent", "2 cents", "1 Euro", "2 euros")),
        ("no fingers\n1 finger\n2 fingers", ("no fingers", "1 finger", "2 fingers")),
        ("1 star\n2 stars", ("1 star", "2 stars")),
        ("0 hen\n1 crane\n2 owl\n3 crane", ("hen", "crane", "owl", "crane")),
        ("0 ???\n1 hen\n2 ???", ("???", "hen", "???")),
        ("0\n1\n2", ("0", "1", "2")),
        ("[unknown]\nyes", ("[unknown]", "yes")),
    ],
)
def test_numbers_and_brackets_that_belong_to_the_names(text, names):
    assert parse_labels(text.encode(), "the file") == names


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "no labels"),
        (b"tea\ncaf\xe9\n", "line 2 .* save it as UTF-8"),
        (b"abcd\0\0\1", "not a text file"),
        (b'["cat", "dog"', "not valid JSON"),
        (b'["cat", 7]', "7 is no class name"),
        (b'{"first": "cat"}', "'first' is no class index"),
        (b"id,name,checked\n0,cat,yes\n1,dog,no", "keep only the index and the name"),
        (b"0 cat\n0 dog", "index 0 appears twice"),
        (b"0 cat\n999999999 dog", "beyond the limit"),
        (b"[" * 100_000, "recursion"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(ArgumentError, match=cause):
        parse_labels(data, "the file")


def test_the_background_class_is_added_or_dropped():
    names = [f"class {index}" for index in range(1000)]
    assert fit_labels(names, 1001)[1:] == fit_labels(["background", *names], 1000) == tuple(names)
    assert fit_labels(parse_labels(b"1 cat\n2 dog", "the file"), 2) == ("cat", "dog")


def test_another_count_is_refused():
    with pytest.raises(ShapeError, match="2 classes, but there are 3 labels; if the first, 'cat'"):
        fit_labels(["cat", "dog", "fox"], 2)
    with pytest.raises(ShapeError, match="1001 classes, but there are 1000"):
        fit_labels(["background", *["name"] * 999], 1001)
