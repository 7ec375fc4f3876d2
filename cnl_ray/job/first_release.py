"""What runs of the first release were made with. Nothing here may change: it is how their steps stay finished."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel

from cnl_ray.config import Settings
from cnl_ray.core.seeding import fingerprint
from cnl_ray.engine.graph import Step
from cnl_ray.store.run import RunFolder

# Those runs did not record their preset's values. These are the ones that have changed since.
_BOTH = {"generation.plain": 0, "generation.fused": 0, "check.mode": "relabel", "harvest.sentences": 1000}
_BOTH |= {"data.max_depth": 3}
_GPU = _BOTH | {"evaluation.model": "FacebookAI/xlm-roberta-base", "evaluation.learning_rate": 5e-5}
_CPU = _BOTH | {"generator.epochs": 3, "generator.learning_rate": 1e-4}
_CPU |= {"evaluation.model": "sentence-transformers/all-MiniLM-L6-v2", "evaluation.learning_rate": 2e-4}
_CPU |= {"voter.model": "sentence-transformers/all-MiniLM-L12-v2", "voter.learning_rate": 1.5e-4}
PRESETS: dict[str, dict[str, Any]] = {"quick": {"generation.fused": 3}, "cpu": _CPU, "gpu": _GPU}
_SCORED = {"text-score": "text-label", "write-score": "write-label", "replace-score": "replace", "score": "check"}


def caught_up(waiting: list[Step], run: RunFolder) -> list[Step]:
    """`retrieve` was a part of `fuse`, so a run that has fused needs none."""
    has_fused = not run.manifest("retrieve") and all(step.name != "fuse" for step in waiting)
    return [step for step in waiting if step.name != "retrieve" or not has_fused]


def changed_values(section: BaseModel, *without: str) -> dict[str, object]:
    return section.model_dump(exclude={"model", *without}, exclude_defaults=True)


def fingerprints(
    settings: Settings, names: Collection[str], inputs: Mapping[str, str], models: Mapping[str, str]
) -> dict[str, str]:
    """Of the named steps, from the hashes of the user's files and each model's identity."""
    seed, language, values = settings.seed, settings.language, changed_values
    generation, boost = settings.generation, settings.selection.rare_boost
    hashes: dict[str, str] = {}

    def step(name: str, after: list[str], *own: object) -> None:
        if name in names:
            hashes[name] = fingerprint(name, [hashes[earlier] for earlier in after if earlier in hashes], own)

    def fine_tuning(role: str, after: list[str], *more: object) -> None:
        own = getattr(settings, role)
        if own.trained:
            step(role, [], models.get(role))
        else:
            step(role, after, models.get(role), values(own), settings.training.precision, seed, *more)

    step("gold", [], inputs["gold"])
    step("test", [], inputs["test"])
    step("text", ["gold"], inputs["text"])
    fine_tuning("tagger", ["gold"])
    learning = (values(settings.voter), settings.tagger.max_sentences, settings.training.precision)
    step("voters", ["gold"], models.get("voter"), *learning, seed)
    step("text-label", ["text", "tagger", "voters"])
    step("write", ["gold"], models.get("writer"), values(settings.writer), boost, seed)
    step("write-label", ["write", "tagger", "voters"])
    step("harvest", ["text-label", "write-label", "test"], settings.harvest.sentences, settings.selection.max_doubt)
    step("mentions", ["gold", "harvest"], inputs["names"])
    step("replace", ["mentions"], values(settings.mentions), boost, seed)
    step("keywords", ["gold", "tagger", "harvest"], values(settings.keywords, "mask_mean"), language, seed)
    step("embed", ["gold", "harvest"], models.get("retrieval"))
    fine_tuning("generator", ["keywords"], settings.keywords.mask_mean, language)
    step("index", ["keywords", "embed"], settings.retrieval.approximate_from)
    drawing: list[object] = [settings.retrieval.top_n, generation.plain, generation.fused, settings.keywords.mask_mean]
    drawing += [boost] if boost > 1 else []
    drawing += [generation.new_mentions, settings.mentions.share] if generation.new_mentions else []
    step("fuse", ["index", *["mentions"] * bool(generation.new_mentions)], *drawing)
    step("generate", ["fuse", "generator"], values(generation, "plain", "fused", "new_mentions"), language, seed)
    step("check", ["generate", "tagger", *["voters"] * (settings.check.mode == "relabel")], values(settings.check))
    for name, before in _SCORED.items():
        step(name, [before], models.get("scorer"), values(settings.scorer))
    last = [name if name in names else before for name, before in _SCORED.items()][not settings.harvest.as_silver :]
    is_same_job = hashes.keys() | {"retrieve", "candidates", "silver"} >= set(names)
    if is_same_job and (settings.selection.by == "fluency" or not settings.selection.fluency_cut):
        for name in ("candidates", "silver"):
            step(name, [*last, "test"], values(settings.selection, "fluency_cut"))
    return hashes
