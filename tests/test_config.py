from pathlib import Path

import pytest

from cnl_ray.config import (
    PRESETS,
    RUN_VERSION,
    RecogniserSettings,
    parse_override,
    preset_values,
    read_config,
    resolve,
)
from cnl_ray.core.errors import InputError


def refusal(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        read_config(str(path))
    return str(caught.value)


@pytest.mark.parametrize("preset", PRESETS)
def test_saved_settings_come_back_the_same(tmp_path, preset):
    changes = {"seed": 7, "data.train": Path('my "data"/größe.jsonl'), "keywords.layers": [0], "training.zero_stage": 3}
    settings = resolve({"preset": preset} | changes)
    (tmp_path / "config.toml").write_text(settings.to_toml(), encoding="utf-8")
    assert resolve(read_config(str(tmp_path / "config.toml"))) == settings


def test_a_value_overrides_the_preset_and_leaves_the_rest():
    paper = resolve({"preset": "paper", "tagger": {"epochs": 2}})
    assert (paper.tagger.epochs, paper.tagger.model) == (2, "FacebookAI/xlm-roberta-large")
    assert paper.changed({"seed": 1}).flat() == paper.flat() | {"seed": 1}


def test_a_voters_steps_are_bounded_unless_they_are_set():
    voter = resolve({"preset": "cpu"}).voter
    assert [voter.steps_for(sentences) for sentences in (200, 2000, 100_000)] == [400, 2500, 4000]
    assert resolve({"preset": "cpu", "voter.steps": 9000}).voter.steps_for(200) == 9000


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_reads_another_language_with_an_english_encoder(preset):
    values = preset_values(preset, is_english=False)
    for role in ("tagger", "voter", "retrieval", "scorer", "evaluation"):
        assert any(mark in values[f"{role}.model"] for mark in ("xlm-", "multilingual")), role


def test_a_voter_of_cpu_is_trained_as_an_arm_is():
    """So docs/quality.md may count the voters as seeds of mention replacement, at their steps."""
    settings, shared = resolve({"preset": "cpu"}), set(RecogniserSettings.model_fields)
    assert settings.voter.model_dump(include=shared) == settings.evaluation.model_dump(include=shared)


@pytest.mark.parametrize(("architecture", "steps"), [("span", [800, 800, 2500]), ("promptner", [800, 1250, 12_500])])
def test_arms_train_longer_than_voters_on_a_small_corpus(architecture, steps):
    evaluation = resolve({"preset": "cpu", "evaluation.architecture": architecture}).evaluation
    assert [evaluation.steps_for(sentences) for sentences in (80, 200, 2000)] == steps
    assert resolve({"preset": "cpu", "evaluation.steps": 400}).evaluation.steps_for(200) == 400


def test_a_preset_inherits_from_the_one_it_extends():
    assert resolve({"preset": "cpu"}).generator.model == resolve({"preset": "quick"}).generator.model


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("seed = 1\n\n[selection]\nkeep_rat = 0.5\n", 4, "Did you mean selection.keep_rate?"),
        ("seed = 1\nepochs = 2\n", 2, "unknown setting epochs"),
        ("[tagger]\nepochs = 2\n[generator]\nepochs = 0\n", 4, "generator.epochs = 0"),
        ("# mine\nselection.keep_rate = 70\n", 2, "selection.keep_rate = 70"),
        ("[selection] # mine\n  keep_rate=nan\n", 2, "selection.keep_rate = nan"),
        ("seed = 1\r\nselection.balance = 1\r\n", 2, "selection.balance = 1"),
        ('seed = "1"\n', 1, "seed = '1'"),
        ("[evaluation]\nkeep_rates = [\n  0.5,\n  2.0,\n]\n", 2, "evaluation.keep_rates"),
        ('preset = "huge"\n', 1, "unknown preset 'huge'"),
        ("seed = 1\nselection = { keep_rate = 70 }\n", 2, "selection.keep_rate = 70"),
        ("[selection]\n'keep_rate' = 70\n", 2, "selection.keep_rate = 70"),
        ("\nselection . keep_rate = 70\n", 2, "selection.keep_rate = 70"),
        ("seed = 1\n[[tagger]]\nepochs = 2\n", 2, "unknown setting tagger"),
    ],
)
def test_a_bad_setting_names_its_file_line_and_cause(tmp_path, content, line, cause):
    message = refusal(tmp_path / "job.toml", content)
    assert message.startswith(f"{tmp_path / 'job.toml'}:{line}: ")
    assert cause in message


@pytest.mark.parametrize(("content", "cause"), [("seed = 1\nseed =", "not a TOML"), ("a".encode("utf-16"), "UTF-8")])
def test_a_file_that_is_not_toml_is_named(tmp_path, content, cause):
    message = refusal(tmp_path / "job.toml", content)
    assert message.startswith(f"{tmp_path / 'job.toml'}: ")
    assert cause in message


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.toml: no such file"):
        read_config(str(tmp_path / "none.toml"))


def test_a_newer_format_is_refused_before_its_unknown_settings(tmp_path):
    assert "Upgrade" in refusal(tmp_path / "job.toml", f"format_version = {RUN_VERSION + 1}\nnovel = 1\n")


def test_secrets_are_used_but_never_stored():
    out = "s3://name:hunter2@bucket/run?region=x&session_token=hunter3"
    settings = resolve({"preset": "quick", "out": out, "data.train": "s3://name:hunter4@bucket/train.jsonl"})
    assert settings.out == out
    assert "hunter" not in settings.to_toml()
    assert 'out = "s3://bucket/run?region=x"' in settings.to_toml()


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("selection.keep_rate = 0.5", "selection.keep_rate", 0.5),
        ("selection.balance=false", "selection.balance", False),
        ("keywords.layers=[-1, 0]", "keywords.layers", [-1, 0]),
        ("check.mode=exact", "check.mode", "exact"),
        ("out=2024", "out", "2024"),
        ("tagger.model=1e5", "tagger.model", "1e5"),
        ('data.train="a=b.jsonl"', "data.train", "a=b.jsonl"),
    ],
)
def test_an_override_takes_its_settings_type(text, key, value):
    assert parse_override(text) == (key, value)


def test_an_override_needs_a_value():
    with pytest.raises(InputError, match="expected key=value"):
        parse_override("seed")
