"""What a whole job leaves behind."""

import json

import pandas
import pyarrow.parquet as pq
from transformers import AutoModelForSeq2SeqLM, AutoModelForTokenClassification, AutoTokenizer

from cnl_ray import formats
from cnl_ray.core.filters import text_key
from cnl_ray.core.sentence import Sentence
from tests.formats.corpus import labelled
from tests.runs import assert_whole, manifest, rows
from tests.tiny import example


def mentions(sentence):
    return [(sentence.words(entity), entity.type) for entity in sentence.entities]


def test_every_candidate_is_silver_or_has_a_reason(finished):
    assert_whole(finished)
    report = json.loads((finished / "report.json").read_text())
    assert report["funnel"]["candidates"] == 6 * len(example("train"))
    assert report["funnel"]["candidates"] - sum(report["funnel"]["rejected"].values()) == len(rows(finished / "silver"))


def test_silver_holds_the_entities_of_its_source_and_partner(finished):
    gold = {row["id"]: Sentence.from_row(row) for row in rows(finished / "gold")}
    silver = rows(finished / "silver")
    for row in silver:
        parts = [gold[name] for name in (row["source_id"], row["partner_id"]) if name]
        sentence = Sentence.from_row(row)
        assert mentions(sentence) == [mention for part in parts for mention in mentions(part)]
        assert len(sentence.nestings()) == sum(len(part.nestings()) for part in parts)
        assert row["partner_id"] != row["source_id"]
        assert (row["strategy"] == "fusion") == (row["partner_id"] is not None)
        assert row["template"]
        assert row["pll"] < 0
    assert {row["strategy"] for row in silver} == {"template", "fusion"}


def test_silver_copies_nothing(finished):
    keys = [text_key(row["tokens"]) for row in rows(finished / "silver")]
    assert len(set(keys)) == len(keys)
    assert set(keys).isdisjoint(text_key(s.tokens) for split in ("train", "dev", "test") for s in example(split))


def test_the_keep_rate_is_the_share_of_scored_candidates_that_stay(finished):
    reasons = [row["reason"] for row in rows(finished / "candidates")]
    assert reasons.count(None) == round(0.7 * (reasons.count(None) + reasons.count("low_fluency")))


def test_shards_carry_the_format_version_and_load_elsewhere(finished, tmp_path):
    import datasets

    for shard in (finished / "silver").iterdir():
        assert pq.read_schema(shard).metadata[b"cnl_ray.format_version"] == b"1"
    ids = [row["id"] for row in rows(finished / "silver")]
    assert list(pandas.read_parquet(finished / "silver")["id"]) == ids
    loaded = datasets.Dataset.from_parquet(str(finished / "silver" / "*.parquet"), cache_dir=str(tmp_path))
    assert list(loaded["id"]) == ids


def test_the_export_is_gold_and_silver_in_turns_beside_dev(finished):
    train, dev = (labelled(formats.read(str(finished / f"export/jsonl/{name}.jsonl"))) for name in ("train", "dev"))
    assert list(dict.fromkeys(train[::2])) == labelled(example("train"))
    assert list(dict.fromkeys(train[1::2])) == labelled(map(Sentence.from_row, rows(finished / "silver")))
    assert dev == labelled(example("dev"))


def test_the_models_are_ordinary_hugging_face_folders(finished):
    tagger = AutoModelForTokenClassification.from_pretrained(finished / "models" / "tagger")
    assert any("+" in label for label in tagger.config.id2label.values())
    generator = AutoModelForSeq2SeqLM.from_pretrained(finished / "models" / "generator")
    tokenizer = AutoTokenizer.from_pretrained(finished / "models" / "generator")
    assert tokenizer.tokenize("<B-PER>") == ["<B-PER>"]
    assert generator.get_input_embeddings().num_embeddings == len(tokenizer)


def test_both_models_learn(finished):
    for role in ("tagger", "generator"):
        training = manifest(finished, role)["training"]
        scores = training["dev_scores"]
        assert scores[training["best_epoch"] - 1] == max(scores) > scores[0]
