"""Whatever a file holds, only a clear error comes out."""

import json
import random

import pytest

from cnl_ray import formats
from cnl_ray.core.errors import InputError
from cnl_ray.formats.fields import MAX_DEPTH, MAX_RECORD_CHARACTERS, MAX_TOKENS
from cnl_ray.formats.problems import MAX_LISTED
from tests.formats.corpus import CORPUS, export, quoted, read, save

PIECES = [
    b"\n",
    b"\t",
    b"\r",
    b" ",
    b'"',
    b",",
    b"|",
    b"#",
    b"[",
    b"]",
    b"{",
    b"}",
    b"-",
    b"0",
    b"\0",
    b"\xff",
    b"\\ud800",
]
PIECES += [b"9" * 5000, b"B-", b";1 2", b"\xff\xfe", b"1e999", "🎉".encode(), "²".encode()]
VALUES = [None, True, -1, 10**30, 1.5, float("nan"), "", " ", "x", "\ud800", [], [[]], [None], [{}], {}, {"a": 1}]
ROUNDS = 150


def damaged(data, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 0, 1, 3, 20, len(data)])
        data = data[:start] + chance.choice([b"", *PIECES]) + data[end:]
    return data


def altered(value):
    """Every record that differs from this one in a single place."""
    yield from VALUES
    if isinstance(value, dict):
        for key in value:
            yield {name: item for name, item in value.items() if name != key}
            yield from (value | {key: item} for item in altered(value[key]))
    elif isinstance(value, list):
        for at in range(min(len(value), 3 if isinstance(value[0] if value else 0, int) else 1)):
            yield from ([*value[:at], item, *value[at + 1 :]] for item in altered(value[at]))


def assert_sound(path, format):
    try:
        found = list(formats.read(str(path), format, problems=formats.Problems(skip_invalid=True, quiet=True)))
    except InputError as error:
        assert str(path) in str(error)
        return
    for sentence in found:
        assert sentence.tokens and all(sentence.tokens)
        assert all(0 <= start < end <= len(sentence.tokens) and label for start, end, label in sentence.entities)
        assert json.dumps(sentence.to_row(), ensure_ascii=False).encode()


@pytest.mark.parametrize("format", formats.FORMATS)
def test_damaged_bytes(format, tmp_path):
    path, chance = export(CORPUS, tmp_path, format), random.Random(format)
    originals = {file: file.read_bytes() for file in (sorted(path.glob("sentences*")) if path.is_dir() else [path])}
    for _ in range(ROUNDS):
        for file, data in originals.items():
            file.write_bytes(damaged(data, chance) if len(originals) == 1 or chance.random() < 0.6 else data)
        assert_sound(path, chance.choice([None, format]))


@pytest.mark.parametrize("format", ["jsonl", "promptner", "mentions", "w2ner", "label-studio", "doccano", "prodigy"])
def test_wrong_values_in_every_place(format, tmp_path):
    text = export(CORPUS[:1], tmp_path, format).read_text(encoding="utf-8")
    record = json.loads(text)[0] if text.startswith("[") else json.loads(text)
    path = save(tmp_path / "wrong.jsonl", [record, *altered(record)])
    assert_sound(path, None)
    assert_sound(path, format)


def native(*entities, tokens=("a", "b")):
    return [{"tokens": tokens, "entities": [{"start": s, "end": e, "type": t} for s, e, t in entities]}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (native((1, 3, "PER")), r"a:1: entity 1–3 \(PER\) ends after the sentence's 2 tokens\.$"),
        (native((1, 1, "PER")), "the end is exclusive"),
        (native((-1, 1, "PER")), "negative offset"),
        (native((0, 1, " ")), "empty label"),
        (native(tokens="a b"), "must be a list of strings"),
        ([{"tokens": ["a"], "Entities": []}], "keys .*'Entities'"),
        ('[\n{"tokens": ["a"], "entities": []},\n{"tokens": [1], "entities": []}]', "a:3: record 2: a token must be"),
        ('[\n{"tokens": ["a"], "entities": []},\n', "never closes"),
        ("// note\n" + json.dumps(native()[0]), "a:1: JSON allows no comments"),
        ("[]", "holds no sentences"),
        ("Just some prose.\nWithout labels.\n", "found no labels"),
        (b"PK\x03\x04\0\0", "ZIP archive"),
        ('{"tokens": ' + "[" * 100_000, "nested too deeply"),
        (native(*((0, 1, f"T{n}") for n in range(MAX_DEPTH + 1))), f"the limit is {MAX_DEPTH}"),
        (native(tokens=["a"] * (MAX_TOKENS + 1)), "the limit is 100,000"),
        ("a\tO\n" * (MAX_TOKENS + 5), "no blank line ends this sentence"),
    ],
    ids=range(16),
)
def test_messages(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path / "a", content))


@pytest.mark.parametrize("start", ['{"text": "', '[{"text": "'])
def test_an_endless_record_is_refused(start, tmp_path):
    with pytest.raises(InputError, match="a:1: a record here is longer than the limit"):
        read(save(tmp_path / "a", start + "a" * (MAX_RECORD_CHARACTERS + 10)))


def test_empty_tokens_are_dropped_with_a_warning(tmp_path):
    found, warnings = read(save(tmp_path / "a", native((2, 3, "X"), tokens=["a", "", "b"])))
    assert (found[0].tokens, quoted(found), warnings) == (("a", "b"), [("b", "X")], {"empty_token": 1})


def test_every_skipped_record_is_counted_and_the_list_is_bounded(tmp_path, caplog):
    path = save(tmp_path / "a", native((0, 9, "X")) * (MAX_LISTED + 5) + native())
    problems = formats.Problems(skip_invalid=True, quiet=True)
    assert len(list(formats.read(path, problems=problems))) == 1
    assert (problems.skipped, len(problems.to_json()["invalid"]), caplog.text) == (MAX_LISTED + 5, MAX_LISTED, "")
