"""What we write, as the tools that users train with see it."""

import json
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cnl_ray import formats
from cnl_ray.cli import main
from cnl_ray.core.sentence import Sentence
from tests.formats.corpus import CORPUS, export, labelled, quoted, read, save, sentence


def test_spacy_debug_data_accepts_the_docbin_for_spancat(tmp_path, capsys):
    pytest.importorskip("spacy")
    from spacy.cli.debug_data import debug_data
    from spacy.cli.init_config import init_config

    init_config(lang="en", pipeline=["spancat"]).to_disk(tmp_path / "config.cfg")
    corpus = [Sentence((*s.tokens, str(n)), s.entities) for n in range(50) for s in CORPUS]
    parts = {"train": corpus[:120], "dev": corpus[120:]}
    paths = {f"paths.{name}": str(export(part, tmp_path / name, "spacy")) for name, part in parts.items()}
    debug_data(tmp_path / "config.cfg", config_overrides=paths, verbose=True, silent=False)  # exits on an error
    assert "'LOC' (120)" in capsys.readouterr().out


def test_a_docbin_made_by_spacy(tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nested, flat = nlp("See the Port of Tallinn.\n\nMia left."), nlp("Tom came.")
    nested.spans["sc"] = [nested.char_span(8, 23, "FAC"), nested.char_span(16, 23, "LOC")]
    flat.ents = [flat.char_span(0, 3, "PER")]
    spacy.tokens.DocBin(docs=[nested, flat]).to_disk(tmp_path / "a.spacy")
    found, _ = read(tmp_path / "a.spacy")
    assert [" ".join(s.tokens) for s in found] == ["See the Port of Tallinn .", "Mia left .", "Tom came ."]
    assert quoted(found) == [("PortofTallinn", "FAC"), ("Tallinn", "LOC"), ("Tom", "PER")]


def test_parquet_loads_in_pandas_and_datasets(tmp_path):
    pandas, datasets = pytest.importorskip("pandas"), pytest.importorskip("datasets")
    path = export(CORPUS, tmp_path / "out", "parquet")
    entities = [s.to_row()["entities"] for s in CORPUS]
    assert [list(row) for row in pandas.read_parquet(path.parent)["entities"]] == entities
    loaded = datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path / "cache"))
    assert list(loaded["entities"]) == entities
    loaded.to_parquet(tmp_path / "back.parquet")
    assert read(tmp_path / "back.parquet")[0] == CORPUS


def test_parquet_with_an_object_of_lists(tmp_path):
    rows = [{"tokens": ["a", "b"], "entities": {"start": [0, 1], "end": [2, 2], "type": ["X", "Y"]}}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert quoted(read(tmp_path / "a.parquet")[0]) == [("ab", "X"), ("b", "Y")]


@pytest.mark.parametrize("name", ["train.json", "train.jsonl"])
def test_promptner_gets_every_key_that_its_readers_use(name, tmp_path):
    formats.write(CORPUS, str(tmp_path / name), "promptner")
    text = (tmp_path / name).read_text(encoding="ascii")
    rows = json.loads(text) if name.endswith(".json") else [json.loads(line) for line in text.splitlines()]
    assert all({"tokens", "entities", "relations", "orig_id", "org_id", "ltokens", "rtokens"} <= set(r) for r in rows)
    assert len({row["orig_id"] for row in rows}) == len(CORPUS)
    assert json.loads((tmp_path / "train_types.json").read_text()) == {
        "entities": {label: {"short": label, "verbose": label} for label in ("FAC", "LOC", "PER")},
        "relations": {},
    }
    assert labelled(read(tmp_path / name)[0]) == labelled(CORPUS)


ENTITIES = [[tuple(entity) for entity in s.entities] for s in CORPUS]


def test_datasets_loads_the_folder_with_its_splits_and_card(tmp_path):
    datasets, hub = pytest.importorskip("datasets"), pytest.importorskip("huggingface_hub")
    for name, part in (("train-1", CORPUS[:1]), ("more/x", CORPUS[1:2]), ("dev/a", CORPUS[2:]), ("my.test", CORPUS)):
        formats.write(part, str(tmp_path / "in" / f"{name}.tsv"), "bio")
    assert main(["convert", str(tmp_path / "in"), str(tmp_path / "out"), "--to", "datasets"]) == 0
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    splits = {name: [Sentence.from_row(row) for row in split] for name, split in loaded.items()}
    assert splits == {"train": CORPUS[1::-1], "validation": CORPUS[2:], "test": CORPUS}
    card = hub.DatasetCard.load(tmp_path / "out" / "README.md")
    assert card.data.task_categories == ["token-classification"]
    assert "| `validation` | 1 | 2 | 2 `LOC`, 1 `PER` |" in card.text


@pytest.mark.parametrize("text", ["<img src=x>", "A|B", "A\\|B", "`a` *b*", "[a](b)", "a: #b", "&amp;", "no"])
def test_a_users_text_stays_text_in_the_card(text, tmp_path):
    markdown, yaml = pytest.importorskip("markdown_it"), pytest.importorskip("yaml")
    formats.write({text: [sentence("Riga", (0, 1, text))]}, str(tmp_path / text), "datasets")
    _, settings, body = (tmp_path / text / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    assert yaml.safe_load(settings)["configs"][0]["data_files"] == [{"split": text, "path": f"{text}.parquet"}]
    parts = [part for block in markdown.MarkdownIt().enable("table").parse(body) for part in block.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert [part.content for part in parts].count(text) == 3  # the title, the split and the label


def test_gliner_makes_the_same_entities_its_targets(tmp_path):
    processing = pytest.importorskip("gliner.data_processing")
    config = SimpleNamespace(max_len=50, max_width=6, words_splitter_type="whitespace")
    processor = processing.UniEncoderSpanProcessor(config, SimpleNamespace(unk_token="?", pad_token="_"), None)
    rows, names = json.loads(export(CORPUS, tmp_path, "gliner").read_bytes()), ["FAC", "LOC", "PER"]
    batch = processor.collate_raw_batch(rows, entity_types=names)
    batch["classes_to_id"] = [batch["classes_to_id"]] * len(rows)
    for expected, spans, targets in zip(ENTITIES, batch["span_idx"], processor.create_labels(batch), strict=True):
        found = [(spans[at, 0].item(), spans[at, 1].item() + 1, names[kind]) for at, kind in targets.nonzero()]
        assert sorted(found) == sorted(expected)


def test_a_brat_parser_finds_the_same_entities(tmp_path):
    parser = pytest.importorskip("pybrat.parser")
    (document,) = parser.BratParser(error="raise").parse(export(CORPUS, tmp_path, "brat"))
    assert sorted((document.text[e.start : e.end].replace(" ", ""), e.type) for e in document.entities) == quoted(
        CORPUS
    )


def test_label_studio_accepts_the_tasks_and_its_exports_come_back(tmp_path):
    sdk = pytest.importorskip("label_studio_sdk.label_interface")
    from label_studio_sdk.converter import Converter

    tasks = json.loads(export(CORPUS, tmp_path, "label-studio").read_bytes())
    config = (tmp_path / "train_config.xml").read_text(encoding="utf-8")
    interface = sdk.LabelInterface(config)
    interface.validate()
    assert all(interface.validate_annotation(task["annotations"][0]) for task in tasks)
    assert not interface.validate_annotation(json.loads(json.dumps(tasks[0]["annotations"][0]).replace("FAC", "X")))

    for number, task in enumerate(tasks, 1):  # as the server numbers them
        task["id"] = task["annotations"][0]["id"] = number
    stored = save(tmp_path / "stored.json", json.dumps(tasks))
    for name in ("JSON_MIN", "CSV", "TSV"):
        Converter(config, str(tmp_path)).convert(stored, str(tmp_path / name), name, is_dir=False)
        assert labelled(read(tmp_path / name)[0]) == labelled(CORPUS), name
    Converter(config, str(tmp_path)).convert(stored, str(tmp_path / "conll"), "CONLL2003", is_dir=False)
    assert ("MiaKask", "PER") in quoted(read(tmp_path / "conll")[0])
