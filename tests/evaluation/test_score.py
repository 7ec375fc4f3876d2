"""`score`, on files of predictions and on a stored run."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from cnl_ray.cli import main
from cnl_ray.core import metrics
from cnl_ray.core.mistakes import mistakes
from tests.formats.corpus import CORPUS, export, save, sentence

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
GUESSED = [  # of CORPUS: two right, and one error of each kind but two missed
    replace(CORPUS[0], entities=(Entity(0, 4, "FAC"), Entity(3, 4, "LOC"), Entity(7, 9, "LOC"))),
    replace(CORPUS[1], entities=(Entity(2, 3, "PER"),)),
    replace(CORPUS[2], entities=(Entity(5, 6, "LOC"),)),
]
COUNTS = {"missed": 2, "invented": 1, "wrong_type": 1, "wrong_bounds": 1}


def saved(path, sentences):
    return save(path, [each.to_row() for each in sentences])


@pytest.fixture
def gold(tmp_path):
    return saved(tmp_path / "gold.jsonl", CORPUS)


def counts(result):
    return {kind: errors["count"] for kind, errors in result["errors"].items()}


def test_errors_are_listed_by_kind_with_examples(gold, tmp_path, capsys):
    command = ["score", saved(tmp_path / "guessed.jsonl", GUESSED), "--gold", gold]
    assert main([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result.items() >= metrics.score(CORPUS, GUESSED).items()
    assert counts(result) == COUNTS
    assert result["errors"]["wrong_type"]["types"] == [{"gold": "PER", "predicted": "LOC", "count": 1}]
    (example,) = result["errors"]["wrong_bounds"]["examples"]
    assert (example["gold"]["text"], example["predicted"]["text"]) == ("Port of Tallinn", "The Port of Tallinn")
    assert example["sentence"].startswith(f"{gold}:1")
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "PER as LOC 1" in printed and "gold 'Mia Kask' PER, predicted 'Mia Kask' LOC" in printed
    assert printed.splitlines()[-1].startswith("Micro F1 36.4, precision 40.0, recall 33.3")


entities = st.lists(
    st.builds(lambda a, n, t: Entity(a, a + n, t), st.integers(0, 4), st.integers(1, 3), st.sampled_from("XY"))
)


@given(entities, entities)
def test_every_entity_is_right_or_in_one_error(true, guessed):
    truth, guess = Sentence(tuple("abcdefg"), true), Sentence(tuple("abcdefg"), guessed)
    found, right = list(mistakes(truth, guess)), list(set(true) & set(guessed))
    assert sorted(right + [m.gold for m in found if m.gold]) == sorted(truth.entities)
    assert sorted(right + [m.predicted for m in found if m.predicted]) == sorted(guess.entities)


@pytest.mark.parametrize("format", ["bio", "gliner", "brat", "doccano", "parquet"])
def test_predictions_may_come_in_any_format_and_order(format, gold, tmp_path):
    assert counts(cnl_ray.score(export(GUESSED[::-1], tmp_path, format), gold)) == COUNTS


@given(st.lists(st.text("abé", min_size=1, max_size=3), min_size=1, max_size=12), st.randoms())
def test_other_tokens_and_sentence_ends_are_matched_by_characters(words, rng):
    def cut(by_letter):
        """Each word is an entity, and sentences end at random."""
        found = []
        for word in words:
            last = found.pop() if found and rng.random() < 0.6 else Sentence(())
            tokens = (*last.tokens, *(word if by_letter else [word]))
            found.append(Sentence(tokens, (*last.entities, Entity(len(last.tokens), len(tokens), "X"))))
        return found

    result = cnl_ray.score(cut(True), cut(False))
    assert (result["micro_f1"], result["entities"], result["spare_predictions"]) == (100, len(words), 0)


def test_a_document_with_character_offsets_is_exact_to_the_character(gold, tmp_path):
    text = 'The Port of  Tallinn reopened, said Mia Kask.\r\nIt "snowed" 1,5 days in Jo\u0303hvi. '
    text += "Mayor of São Paulo visits Graz"
    named = {"Port of  Tallinn": "FAC", "Tall": "LOC", "Graz": "LOC", "Kask.\r\nIt": "PER"}
    spans = [{"start": (at := text.index(w)), "end": at + len(w), "type": t, "text": w} for w, t in named.items()]
    result = cnl_ray.score(save(tmp_path / "documents.jsonl", [{"text": text, "entities": spans}]), gold)
    assert (result["correct_entities"], result["predicted_entities"], result["entities"]) == (2, 4, 6)
    assert counts(result)["wrong_bounds"] == 2


def test_a_text_that_stands_twice_is_told_apart_by_its_id_or_document():
    for key in ("id", "doc_id"):
        twice = [sentence("Jordan won", (0, 1, name), **{key: name}) for name in ("PER", "LOC", "ORG")]
        assert cnl_ray.score(random.Random(1).sample(twice, 3), twice)["micro_f1"] == 100
        assert cnl_ray.score(twice[::-1], twice)["micro_f1"] == 100


def test_a_mismatch_is_named(gold, tmp_path, capsys):
    changed = replace(GUESSED[2], tokens=("Mayor", "of", "Sao", "Paulo", "visits", "Graz"))
    command = ["score", path := saved(tmp_path / "guessed.jsonl", [changed, *GUESSED[:2]]), "--gold", gold, "--json"]
    assert main(command) == 2
    error = capsys.readouterr().err
    assert all(part in error for part in ("1 of the 3 sentences", f"{gold}:3", "São Paulo", f"{path}:1", "Sao Paulo"))
    assert main([*command, "--skip-invalid"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["unpredicted"], result["spare_predictions"], counts(result)["missed"]) == (1, 1, 3)
    with pytest.raises(cnl_ray.InputError, match="no prediction for 3 of the 3"):
        cnl_ray.score([sentence("Another text")], gold, skip_invalid=True)


def test_gold_may_be_a_part_of_what_was_predicted(caplog):
    result = cnl_ray.score(GUESSED, CORPUS[2:])
    assert (result["precision"], result["spare_predictions"]) == (100, 2)
    assert "2 sentences are not in the gold sentences" in caplog.text


def test_gold_labels_beside_the_predictions_are_not_scored_for_them(tmp_path):
    rows = [("Ann", "B-PER", "B-PER"), ("met", "O", "O"), ("Bob", "B-PER", "B-PER"), ("Li", "B-PER", "O")]
    both, truth = save(tmp_path / "both.tsv", "".join("\t".join(row) + "\n" for row in rows)), "tags=2"
    with pytest.raises(cnl_ray.InputError, match="more than one set of labels"):
        cnl_ray.score(both, both, format=truth)
    assert cnl_ray.score(both, both, format=truth, predictions_format="tags=3")["micro_f1"] == 80


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "--gold", "gold.jsonl"], "nowhere: no such file"),
        (["gold.jsonl", "--gold", "bare.jsonl"], "no sentence has an entity"),
        (["gold.jsonl", "--gold", "gold.jsonl", "--arm", "vote"], "this is no run"),
        (["cut.jsonl", "--gold", "gold.jsonl"], "cut.jsonl:2"),
    ],
)
def test_bad_input_is_named(arguments, message, gold, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "bare.jsonl", CORPUS[1:2])
    save(tmp_path / "cut.jsonl", json.dumps(CORPUS[0].to_row()) + '\n{"tokens": ["It"], "ent')
    assert main(["score", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_file_is_scored_without_a_heavy_library_on_an_ascii_terminal(gold, tmp_path):
    code = (
        "import sys; from cnl_ray.cli import main; assert main(['score', sys.argv[1], '--gold', sys.argv[2]]) == 0;"
        "print({'torch', 'ray', 'transformers', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, saved(tmp_path / "guessed.jsonl", GUESSED), gold]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.stdout.endswith("set()\n"), done.stderr


def test_a_run_and_its_model_score_as_their_predictions_do(tmp_path, caplog):
    run, dev = FIXTURES / "version-1b" / "evaluated", FIXTURES / "version-1" / "dev.jsonl"
    truth = [replace(each, entities=each.entities[:1]) for each in formats.read(str(dev))]
    expected = cnl_ray.score(cnl_ray.predict(run, truth, arm="gold"), truth)
    assert 0 < expected["micro_f1"] < 100
    assert cnl_ray.score(run, truth, arm="gold") == expected | {"in_train": 0}
    on_dev = cnl_ray.score(run / "models", run / "gold")  # of which dev is taken
    assert on_dev["sentences"] == len(truth)
    assert on_dev["micro_f1"] == json.loads((run / "report.json").read_text())["run"]["recogniser"]["dev_f1"]["vote"]
    on_train = cnl_ray.score(run, run / "gold" / "train*")
    assert on_train["in_train"] == on_train["sentences"] and "were trained on" in caplog.text
