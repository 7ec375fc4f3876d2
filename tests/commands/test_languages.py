"""What the same command takes for a corpus that is not English."""

import logging

import pytest

from cnl_ray.config import resolve
from cnl_ray.inputs import survey
from cnl_ray.preflight import choices, languages, model_sources
from cnl_ray.preflight import example as embedded
from cnl_ray.preflight.request import Request
from cnl_ray.recipe import recipe
from tests.commands.test_other_corpora import chinese, german
from tests.tiny import example, write_corpus


def settled(tmp_path, corpus, stored=None, **changes):
    path = str(write_corpus(tmp_path / "train.jsonl", corpus))
    given = {"preset": "cpu", "data.train": path}
    given |= {key.replace("__", "."): value for key, value in changes.items()}
    request, inputs = Request(given, stored or {}, frozenset()), survey(resolve(given).data, 0)
    settings = choices.settle(request.under(given["preset"], languages.language_of(request.values, inputs)), inputs)
    return settings, {step.name for step in recipe(settings)}


@pytest.mark.parametrize("preset", ["cpu", "quick"])
@pytest.mark.parametrize(("corpus", "language"), [(german, "de"), (chinese, "zh")])
def test_every_model_is_multilingual_and_what_is_left_out_is_said(tmp_path, caplog, preset, corpus, language):
    with caplog.at_level(logging.INFO):
        settings, steps = settled(tmp_path, corpus(), preset=preset, data__unlabelled="text.txt")
    names = [*model_sources.names(settings, recipe(settings)).values(), settings.evaluation.model]
    assert settings.language == language
    assert all("xlm" in name or "multilingual" in name for name in names)
    assert "fill" in steps and steps.isdisjoint({"generate", "write"})
    assert f"Models for {language}: tagger FacebookAI/xlm-roberta-base" in caplog.text
    assert "Left out: template and fusion" in caplog.text
    assert ("Left out: continuation" in caplog.text) == (preset == "cpu")
    assert "WARNING" not in caplog.text


def test_switching_one_template_strategy_off_lets_no_english_generator_in(tmp_path):
    _, steps = settled(tmp_path, german(), generation__fused=0)
    assert "fill" in steps and "generate" not in steps


def test_english_keeps_its_models_and_strategies(tmp_path):
    settings, steps = settled(tmp_path, example("train"))
    assert settings.tagger.model == "FacebookAI/roberta-base"
    assert steps >= {"generate", "write"} and "fill" not in steps


def test_models_that_know_the_language_bring_their_strategies_back(tmp_path, models):
    served = {"writer__url": "http://127.0.0.1:1/v1", "writer__model": "any"}
    _, steps = settled(tmp_path, german(), generator__model=str(models / "mbart"), **served)
    assert steps >= {"generate", "write"} and "fill" not in steps


def test_an_english_model_that_the_user_insists_on_gets_a_warning(tmp_path, caplog):
    assert "write" in settled(tmp_path, german(), writer__samples=1)[1]
    assert "which writer.model = HuggingFaceTB/SmolLM2-135M does not know" in caplog.text


def test_a_german_run_that_was_begun_on_english_models_keeps_them(tmp_path):
    stored = resolve({"preset": "cpu", "language": "de", "data.max_depth": 3, "voter.weigh": False}).flat()
    settings, steps = settled(tmp_path, german(), stored=stored)
    assert (settings.tagger.model, settings.data.max_depth) == ("FacebookAI/roberta-base", 3)
    assert "write" in steps and steps.isdisjoint({"fill", "vote"})


def test_a_rerun_with_a_generator_that_knows_the_language_brings_the_templates_back(tmp_path, models):
    stored = settled(tmp_path, german())[0].flat()
    assert settled(tmp_path, german(), stored=stored)[0].flat() == stored
    _, steps = settled(tmp_path, german(), stored=stored, generator__model=str(models / "mbart"))
    assert "generate" in steps and steps.isdisjoint({"fill", "write"})


def test_only_a_new_run_of_the_example_takes_the_lighter_generator():
    def epochs(stored):
        request = embedded.where_no_corpus_is_named(Request({}, stored, frozenset()))
        return choices.over_the_preset(request.under("quick", "en")).generator.epochs

    assert (epochs({}), epochs(resolve({"preset": "quick", "language": "en"}).flat())) == (2, 3)
