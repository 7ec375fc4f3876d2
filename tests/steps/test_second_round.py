"""After a corrected label, work on unchanged words is not repeated, and the rows are those of a fresh run."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from cnl_ray.config import resolve
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.engine.estimate import share_left
from cnl_ray.engine.memory import memory_folder
from cnl_ray.engine.runner import Runner
from cnl_ray.engine.step import Source
from cnl_ray.engine.worker import Worker
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location
from cnl_ray.inputs import survey, survey_text
from cnl_ray.models.generators.writer import Writer
from cnl_ray.models.loading import in_float32
from cnl_ray.models.retrieval.embedder import Embedder
from cnl_ray.models.scorer import Scorer
from cnl_ray.preflight.amounts import amounts_of
from cnl_ray.preflight.plan import plan
from cnl_ray.recipe import recipe
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from tests.runs import cut, rows
from tests.steps.servers import Server
from tests.tiny import build_instructed, example, tiny_recipe, tiny_settings, write_corpus

GOLD = example("train")[:24]
FIRST = GOLD[0].entities[0]
RETYPED = [replace(GOLD[0], entities=(Entity(FIRST.start, FIRST.end, "NEW"),)), *GOLD[1:]]
MOVED = [replace(GOLD[0], entities=tuple(Entity(i, i + 1, e.type) for i, e in enumerate(GOLD[0].entities))), *GOLD[1:]]
UNLABELLED = [replace(GOLD[0], entities=()), *GOLD[1:]]  # every other source gets another number


class Job:
    """Runs the sources, and one map at a time, in this process."""

    def __init__(self, folder, sentences, models, writer_model, **changes):
        corpus = write_corpus(folder.with_suffix(".jsonl"), sentences)
        own = tiny_recipe(models, writer_model) | {"data__train": str(corpus), "data__shard_size": 12} | changes
        settings = resolve(tiny_settings(models, **own))
        steps, inputs = recipe(settings), survey(settings.data, settings.seed)
        survey_text(inputs)
        names = {role: settings.model_of(role) for step in steps for role in step.needed_models}
        self.folder, self.run = folder, RunFolder(Location.parse(folder))
        self.steps = {step.name: step for step in steps}
        self.plan = plan(steps, settings, names, inputs, self.run)
        memories = {name: memory_folder(self.run.root, result) for name, result in self.plan.results.items()}
        self.space = Workspace(self.run.root, settings.training, names, memories)
        amounts, results = amounts_of(inputs, settings, {}), self.plan.results
        self.left = {step.name: share_left(step, results[step.name], self.run, self.space, amounts) for step in steps}
        self.run.mark(complete=False)
        self.plan.save_mended(self.run)
        sources = [step for step in self.plan.waiting if isinstance(step, Source) and step.name != "mentions"]
        Runner(self.run, self.space, None, self.plan.results, inputs)(sources, sources)

    def map(self, name, source="gold"):
        self.run.begin(self.plan.results[name])
        worker = Worker([self.steps[name]], self.space)
        for shard in shards.list_shards(self.run.root / source, "train"):
            worker(shards.read_table(shard), {"piece": shard.path, "done": {}})
        return rows(self.folder / "work" / name)


@pytest.fixture
def job(tmp_path, models, writer_model):
    with in_float32():  # alike on every CPU
        yield lambda name, sentences, **changes: Job(tmp_path / name, sentences, models, writer_model, **changes)


def counted(monkeypatch, kind, method):
    """The items that the real method is given from here on."""
    seen, real = [], getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda self, items, *more: seen.extend(items) or real(self, items, *more))
    return seen


@pytest.mark.parametrize(("corrected", "repeated"), [(MOVED, 0), (UNLABELLED, 11)])
def test_the_writer_repeats_at_most_a_shard_and_the_scorer_only_new_words(job, monkeypatch, corrected, repeated):
    def made(name, sentences):
        own = job(name, sentences, selection__rare_boost=1.0 if repeated else 2.0)
        return own.map("write"), own.map("write-score", "work/write"), own.left["write"]

    fresh, first = made("fresh", corrected), made("run", GOLD)
    written, scored = counted(monkeypatch, Writer, "write"), counted(monkeypatch, Scorer, "score")
    again = made("run", corrected)
    assert again[0] == fresh[0] != first[0]
    assert again[1] == [row | {"pll": pytest.approx(row["pll"], abs=1e-4)} for row in fresh[1]]
    assert len(written) == 2 * repeated
    assert {tuple(row["tokens"]) for row in first[0] if not row["reason"]}.isdisjoint(map(tuple, scored))
    assert (first[2], again[2]) == (1, 0)
    grown = job("run", example("train")[:30], selection__rare_boost=1.0 if repeated else 2.0)
    assert grown.left["write"] == 1


def test_other_options_and_a_damaged_memory_are_written_anew(job, monkeypatch, tmp_path):
    first = job("run", GOLD).map("write")
    written = counted(monkeypatch, Writer, "write")
    cut(min(tmp_path.glob("run/work/write-memory/*/*")))
    shutil.rmtree(tmp_path / "run/work/write")
    assert job("run", GOLD).map("write") == first
    assert 0 < len(written) < len(first)
    assert job("run", GOLD, writer__temperature=2.0).map("write") != first


def test_an_instructed_writer_repeats_only_the_shard_that_it_is_shown(job, monkeypatch, writer_model, tmp_path):
    chat = {"writer__model": str(build_instructed(writer_model, tmp_path / "chat")), "selection__rare_boost": 1.0}
    chat |= {"writer__samples": 1}
    fresh, _ = job("fresh", MOVED, **chat).map("write"), job("run", GOLD, **chat).map("write")
    written = counted(monkeypatch, Writer, "answer")
    assert job("run", MOVED, **chat).map("write") == fresh
    assert len(written) == 12


@pytest.mark.parametrize("corrected", [RETYPED, UNLABELLED])
def test_a_server_is_asked_only_the_prompts_that_show_the_sentence(job, corrected, tmp_path):
    def shown(bodies):
        return ["".join(GOLD[0].tokens) in body["messages"][0]["content"].replace(" ", "") for body in bodies]

    with closing(Server()) as server:
        served = {"writer__url": server.url, "selection__rare_boost": 1.0}
        job("fresh", corrected, **served)
        server.bodies = []
        job("run", GOLD, **served)
        before, server.bodies = server.bodies, []
        job("run", corrected, **served)
    assert len(before) == len(GOLD) and any(shown(before))
    assert len(server.bodies) <= sum(shown(before)) + sum(shown(server.bodies)) <= len(GOLD) / 2
    assert rows(tmp_path / "run/work/write") == rows(tmp_path / "fresh/work/write")


def test_embeddings_outlast_a_label(job, monkeypatch):
    first = job("run", GOLD).map("embed")
    embedded = counted(monkeypatch, Embedder, "embed")
    second = job("run", RETYPED)
    assert "embed" in second.plan.replaced
    assert second.map("embed") == first and not embedded


def test_the_text_is_read_again_only_for_other_words(job, tmp_path):
    (text := tmp_path / "text.txt").write_text("Mr. Vexmoor's ferry (a red one) sank.\n")

    def is_read(sentences, **changes):
        own = job("run", sentences, data__unlabelled=str(text), **changes)
        return own.steps["text"] in own.plan.waiting

    assert [is_read(GOLD), is_read(RETYPED), is_read(RETYPED)] == [True, False, False]
    assert is_read(RETYPED, data__max_words=100)
    assert is_read([*RETYPED, Sentence(("Mr.", "Vexmoor"), (Entity(0, 2, "PER"),))], data__max_words=100)
    assert rows(tmp_path / "run/work/text")[0]["tokens"][0] == "Mr."
