"""What each step depends on. A step runs again when its hash changes; resources are no part of any hash."""

from collections.abc import Mapping

from pydantic import BaseModel

from cnl_ray.core.seeding import fingerprint
from cnl_ray.pipeline import chains
from cnl_ray.pipeline.extra_input import ExtraInput
from cnl_ray.pipeline.job import Job
from cnl_ray.store.run import Step


def values(section: BaseModel, *without: str) -> dict[str, object]:
    """Settings at their default are left out, so that a setting added later repeats no finished step."""
    return section.model_dump(exclude={"model", *without}, exclude_defaults=True)


def plan_steps(job: Job, extra: ExtraInput, models: Mapping[str, str]) -> dict[str, Step]:
    """In running order. `models` has the identity of each model in use, by role."""
    settings, corpus, names = job.settings, extra.corpus, chains.step_names(job.settings)
    seed, language = settings.seed, settings.language
    generation, boost = settings.generation, settings.selection.rare_boost
    hashes: dict[str, str] = {}

    def step(name: str, after: list[str], *inputs: object) -> None:
        """Of the steps in `after`, those count that this job has."""
        if name in names:
            hashes[name] = fingerprint(name, [hashes[earlier] for earlier in after if earlier in names], inputs)

    def fine_tuning(role: str, after: list[str], *inputs: object) -> None:
        own = getattr(settings, role)
        if own.trained:
            step(role, [], models.get(role))
        else:
            step(role, after, models.get(role), values(own), settings.training.precision, seed, *inputs)

    step("gold", [], corpus.fingerprint)
    step("test", [], corpus.test_fingerprint)
    step("text", ["gold"], extra.text_fingerprint)
    fine_tuning("tagger", ["gold"])
    learning = (values(settings.voter), settings.tagger.max_sentences, settings.training.precision)
    step("voters", ["gold"], models.get("voter"), *learning, seed)
    step("text-label", ["text", "tagger", "voters"])
    step("write", ["gold"], models.get("writer"), values(settings.writer), boost, seed)
    step("write-label", ["write", "tagger", "voters"])
    step("harvest", ["text-label", "write-label", "test"], settings.harvest.sentences, settings.selection.max_doubt)
    step("mentions", ["gold", "harvest"], extra.names_fingerprint)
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
    for name in chains.USED_BY["scorer"]:
        step(name, [chains.READS[name]], models.get("scorer"), values(settings.scorer))
    steps = {name: Step(name, job.folder(name), value) for name, value in hashes.items()} | selection_steps(job, hashes)
    return {name: steps[name] for name in names}


def selection_steps(job: Job, hashes: Mapping[str, str]) -> dict[str, Step]:
    """The last two steps, from the hashes of the steps before them."""
    read = [*(steps[-1] for steps in chains.silver_chains(job.settings).values()), "test"]
    inputs = ([hashes[name] for name in read], [values(job.settings.selection)])
    return {name: Step(name, job.folder(name), fingerprint(name, *inputs)) for name in ("candidates", "silver")}
