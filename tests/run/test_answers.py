import json
import re

import pytest
from pyarrow import fs

from cnl_ray import InputError
from cnl_ray.core.answers import Answer, settled
from cnl_ray.files import Location
from cnl_ray.run.answers import Sitting, keep, read_answers, skipped, stored_answers

TYPES = ("PER", "ORG")
ANN, BANK = Answer(("Änn", "of", "Lima", "Bank"), 0, 1, "PER"), Answer(("Änn", "of", "Lima", "Bank"), 2, 4, None)


def line(answer=ANN, **changes):
    record = {"tokens": answer.tokens, "start": answer.start, "end": answer.end, "type": answer.type}
    return json.dumps(record | changes, ensure_ascii=False)


def read(tmp_path, *lines, encoding="utf-8", end="\n"):
    (tmp_path / "a.jsonl").write_bytes(end.join(lines).encode(encoding))
    return read_answers(Location.parse(tmp_path / "a.jsonl"), TYPES)


@pytest.fixture(params=["disk", "object store"])
def root(request, tmp_path):
    if request.param == "disk":
        return Location.parse(tmp_path)
    (tmp_path / "run" / "answers").mkdir(parents=True)
    return Location.on(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "run", "s3://run")


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")])
def test_files_are_read_as_users_save_them(tmp_path, encoding, end):
    lines = line(note="sure", type=" PER"), line(BANK, start=2.0, end="4"), ""
    assert read(tmp_path, *lines, encoding=encoding, end=end) == [ANN, BANK]


def test_an_array_is_read_too(tmp_path):
    assert read(tmp_path, "[", line() + ",", line(BANK, by_model=True), "]") == [ANN, BANK._replace(by_model=True)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (line()[:-9], "cut off"),
        (line(type="none"), "no type 'none'. Give one of ORG, PER, or null"),
        (line(type=""), "Write null for no entity"),
        (line(end=5), "0–5 is no span of the sentence's 4 tokens"),
        (line(end=0), "0–0 is no span"),
        (line(start=-1), "-1–1 is no span"),
        (line(start=True), "whole number"),
        (line(tokens="Ann left"), "list of strings"),
        (line().replace('"type"', '"label"'), "'type' is missing"),
        ("7", "an answer is an object"),
    ],
)
def test_a_bad_line_is_named(tmp_path, bad, cause):
    with pytest.raises(InputError, match=rf"a\.jsonl:2: .*{re.escape(cause)}"):
        read(tmp_path, line(), bad, line())


def test_a_missing_or_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_answers(Location.parse(tmp_path / "gone.jsonl"), TYPES)
    with pytest.raises(InputError, match="holds no answers"):
        read(tmp_path, "")


@pytest.mark.parametrize(("read_lines", "unread", "marked"), [(0, 10, 10), (20, 30, 30), (20, 29, 0), (0, 9, 0)])
def test_questions_that_nobody_has_read_are_the_models(tmp_path, caplog, read_lines, unread, marked):
    answered = [line(guess="PER"), line(guess=None)] * (read_lines // 2)
    answers = read(tmp_path, *answered, *[line(guess="PER")] * unread)
    assert [answer.by_model for answer in answers] == [False] * (read_lines + unread - marked) + [True] * marked
    assert (f"a.jsonl:{read_lines + 1}: {unread} lines" in caplog.text) == bool(marked)


def test_two_sittings_are_merged_by_time(root):
    one, other = Sitting(root, "page"), Sitting(root, "page")
    (root / "answers" / "a-writers.json").write_json({"text": "Hello"})
    given = [ANN, ANN._replace(type="ORG"), BANK, ANN._replace(type=None)]
    for sitting, answer in zip([one, other, one, one], given, strict=True):
        sitting.add([answer])
    assert stored_answers(root, TYPES) == read_answers(root / "answers", TYPES) == given


def test_undo_takes_back_a_whole_act_and_skips_are_no_answers(root):
    sitting = Sitting(root, "page")
    sitting.add([ANN], skipped=True)
    sitting.add([BANK, BANK._replace(start=3, type="ORG")])
    assert (len(stored_answers(root, TYPES)), skipped(root)) == (2, {ANN.span})
    sitting.undo()
    assert (stored_answers(root, TYPES), skipped(root)) == ([], {ANN.span})
    sitting.undo()
    assert (root / "answers").files() == []


def test_a_write_that_dies_loses_nothing_earlier(tmp_path, monkeypatch):
    sitting = Sitting(root := Location.parse(tmp_path), "page")
    sitting.add([ANN])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("os.fsync", lambda _: 1 / 0)
        sitting.add([ANN._replace(type="ORG")])
    (tmp_path / "answers" / f".{sitting.file.name}.0.partial").write_text(line()[:9])  # as a kill leaves it
    sitting.add([BANK])
    assert stored_answers(root, TYPES) == [ANN, BANK]


def test_a_stored_answer_of_a_type_that_gold_has_lost_is_named(root):
    keep(root, {"a": [BANK, ANN]})
    with pytest.raises(InputError, match=r"given\.jsonl:2: gold has no type 'PER'"):
        stored_answers(root, ["ORG"])


def test_a_file_given_again_adds_only_its_changes(root):
    on_the_page, corrected = ANN._replace(type="ORG"), BANK._replace(type="ORG")
    keep(root, {"a": [ANN, BANK]})
    Sitting(root, "page").add([on_the_page])
    for _ in range(2):
        keep(root, {"a": [ANN, BANK, ANN._replace(type=None, by_model=True)]})
    assert stored_answers(root, TYPES) == [ANN, BANK, on_the_page]
    keep(root, {"a": [ANN, corrected]})
    assert settled(stored_answers(root, TYPES)) == [on_the_page, corrected]
    keep(root, {"a": [BANK]})
    assert settled(stored_answers(root, TYPES)) == [on_the_page, BANK]


@pytest.mark.parametrize("commands", ["a b a", "ab ab", "a ab a"])
def test_an_old_file_never_overrules_a_later_one(root, commands):
    files = {"a": [ANN], "b": [ANN._replace(type="ORG")]}
    for names in commands.split():
        keep(root, {name: files[name] for name in names})
    assert stored_answers(root, TYPES) == files["a"] + files["b"]


@pytest.mark.parametrize("commands", ["abc abc", "abc b", "a b c b", "ab c ab"])
def test_a_file_that_repeated_another_never_undoes_a_correction(root, commands):
    files = {"a": [ANN], "b": [ANN], "c": [ANN._replace(type="ORG")]}
    for names in commands.split():
        keep(root, {name: files[name] for name in names})
    assert stored_answers(root, TYPES) == [ANN, ANN, *files["c"]]


def test_a_longer_copy_of_a_file_leaves_the_pages_correction(root):
    keep(root, {"a": [ANN]})
    Sitting(root, "page").add([corrected := ANN._replace(type="ORG")])
    keep(root, {"b": [ANN, BANK]})
    assert settled(stored_answers(root, TYPES)) == [corrected, BANK]


def test_an_unread_guess_replaces_no_answer(tmp_path):
    guesses = read(tmp_path, *[line(tokens=[str(number)], guess="PER") for number in range(10)])
    assert read_answers(Location.parse(tmp_path / "a.jsonl"), TYPES, {guesses[0].span}) == guesses[1:]


def test_words_that_are_not_the_spans_are_named(tmp_path, caplog):
    assert read(tmp_path, line(BANK, words="Lima Bank"), line(words="Änn of")) == [BANK, ANN]
    assert re.findall(r"a\.jsonl:(\d): start and end mark 'Änn'", caplog.text) == ["2"]


def test_a_folders_other_files_are_named(tmp_path, caplog):
    for name in ("a.jsonl", "b.json"):
        (tmp_path / name).write_text(line(BANK), "utf-8")
    assert read_answers(Location.parse(tmp_path), TYPES) == [BANK]
    assert "b.json: is no .jsonl file" in caplog.text
