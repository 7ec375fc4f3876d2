"""Whole jobs on other languages, formats and models."""

import itertools

import pytest

import cnl_ray
from cnl_ray import Entity, Sentence, formats
from tests.runs import assert_whole, rows
from tests.tiny import build_models, tiny_settings, write_corpus

AWKWARD = ("<mask>", "𠮷田", "Zero\u200bwidth", "</s>", "<script>")


def german():
    names, towns = (*AWKWARD, "Jürgen"), ("Köln", "Görlitz", "Gießen", "Fürth")
    endings = ("ist seit heute wieder offen .", "wird im Winter nicht geheizt .", "hat einen Garten mit Bäumen .")
    for name, town, ending in itertools.product(names, towns, endings):
        tokens = f"Das Haus von {name} in {town} {ending}".split(" ")
        yield Sentence(tokens, (Entity(0, 6, "FAC"), Entity(3, 4, "PER"), Entity(5, 6, "GPE")))


def chinese():
    cities, endings = ("北京", "上海", "𠮷田", "南京"), ("今天开学了。", "的图书馆很大。", "有很多学生。", "在河边。")
    for opening, city, ending in itertools.product(("听说", "我们知道", "他说"), cities, endings):
        start = len(opening)
        yield Sentence(
            f"{opening}{city}大学{ending}", (Entity(start, start + 4, "ORG"), Entity(start, start + 2, "GPE"))
        )


def mentions(sentences):
    return {("".join(s.words(entity)), entity.type) for s in sentences for entity in s.entities}


def settings_without_data(models, **changes):
    return {key: value for key, value in tiny_settings(models, **changes).items() if not key.startswith("data.")}


@pytest.mark.slow
def test_german_goes_from_a_brat_folder_to_a_brat_export(models, tmp_path):
    endless = Sentence(["Köln"] + ["wächst"] * 599, (Entity(0, 1, "GPE"),))
    formats.write([*german(), endless], str(tmp_path / "brat"), "brat")
    dev = write_corpus(tmp_path / "dev.jsonl", list(german())[:5])
    settings = settings_without_data(models, language="auto", export=["brat"])
    report = cnl_ray.augment(tmp_path / "brat", dev=dev, out=tmp_path / "run", settings=settings)

    assert report["run"]["language"] == "de"
    assert report["gold"]["left_out"] == {"too_long": 1}
    assert_whole(tmp_path / "run")
    written = [Sentence.from_row(row) for row in rows(tmp_path / "run" / "candidates") if row["tokens"]]
    assert mentions(written) <= mentions(german())
    assert {(name, "PER") for name in AWKWARD} <= mentions(written)
    exported = list(formats.read(str(tmp_path / "run" / "export" / "brat" / "train")))
    assert sum(len(s.entities) for s in exported) == report["gold"]["entities"] + report["silver"]["entities"]
    assert mentions(exported) == mentions(german())


@pytest.mark.slow
def test_the_paper_preset_runs_on_chinese_with_mbart_and_xlm_r(tmp_path):
    corpus = list(chinese())
    models = build_models(tmp_path / "models", [" ".join(s.tokens).replace("𠮷", "") for s in corpus])
    chosen = {f"{role}__model": str(models / "xlmr") for role in ("tagger", "retrieval", "scorer")}
    settings = settings_without_data(
        models, preset="paper", language="zh", generator__model=str(models / "mbart"), **chosen
    )
    settings |= {"tagger.epochs": 15, "generator.epochs": 80}
    report = cnl_ray.augment(write_corpus(tmp_path / "zh.jsonl", corpus), out=tmp_path / "run", settings=settings)

    assert report["run"]["preset"] == "paper"
    assert_whole(tmp_path / "run")
    written = [Sentence.from_row(row) for row in rows(tmp_path / "run" / "candidates") if row["tokens"]]
    assert ("𠮷田大学", "ORG") in mentions(written) <= mentions(corpus)  # the tokenizer does not know 𠮷
    assert {len(token) for sentence in written for token in sentence.tokens} == {1}
