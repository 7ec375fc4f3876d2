"""From format version 1 to today's. No other code knows that run folders were ever different.

Two releases wrote version 1, each with its own fingerprints. Their formulas stand here, and must not change.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from cnl_ray.config import FILE_KEYS, SAMPLES, TRAINED_ROLES, Settings, Values, changed_values, resolve
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Json
from cnl_ray.run.origin import Origin

# Settings that the first release lacked, each with the value by which its runs behaved.
_SECOND: Json = {
    "selection.fluency_cut": 0.0,
    "selection.near_copy": 0.0,
    "writer.prompt": "continue",
    "voter.weigh": False,
    "fill.samples": 0,
    "fill.stand_in": 0,
    **{f"{role}.frozen_layers": 0.0 for role in ("tagger", "voter", "generator", "evaluation")},
    **{f"{role}.grow_batch": False for role in ("tagger", "generator")},
}
_LATER: Json = {  # and those that both lacked
    "selection.oversample": 1,
    "selection.score_text": True,
    **{f"{role}.adapter_rank": 0 for role in TRAINED_ROLES},
    **{f"{role}.adapter_learning_rate": 1e-3 for role in TRAINED_ROLES},
}
# The presets' values for these have changed since the first release, which did not record them.
_OLD_DEFAULTS = ("generation.plain", "generation.fused", "check.mode", "harvest.sentences", "data.max_depth")
_ALWAYS_WRITTEN = {"out", "preset", "seed", "language", "export", "data.train", "data.dev_share", "tagger.warmup"}
_ALWAYS_WRITTEN |= {"training.zero_stage", "keywords.sink", "retrieval.top_n", "check.mode", "evaluation.keep_rates"}
_LABEL, _SAMPLING = "voter.count data.max_depth", "selection.rare_boost language seed"
_SCORED = {"text-score": "text-label", "write-score": "write-label", "replace-score": "replace", "score": "check"}
# The settings and sections in each fingerprint of the second release.
_COUNTED = {
    "tagger": "tagger training.precision seed",
    "voters": "voter tagger.max_sentences training.precision seed",
    "vote": "voter.count seed",
    "write": f"writer {_SAMPLING}",
    "served write": f"writer.url writer.model writer.samples writer.temperature data.max_words {_SAMPLING}",
    **dict.fromkeys(("text-label", "write-label", "relabelling check"), _LABEL),
    "harvest": "harvest.sentences selection.max_doubt selection.near_copy data.shard_size",
    "replace": "mentions data.max_depth data.max_words selection.rare_boost seed",
    "fill": f"fill.samples fill.share fill.entity_share fill.top_k {_SAMPLING}",
    "keywords": "keywords.method keywords.share keywords.layers keywords.sink language seed",
    "generator": "generator keywords.mask_mean training.precision language seed",
    "index": "retrieval.approximate_from",
    "retrieve": "retrieval.top_n retrieval.approximate_from",
    "fuse": "generation.plain generation.fused generation.new_mentions keywords.mask_mean mentions.share "
    "selection.rare_boost seed",
    "generate": "generation.decode generation.top_k generation.temperature generation.vocabulary generation.int8 "
    "language seed",
    **dict.fromkeys(("check", "fill-check"), "check"),
    **dict.fromkeys((*_SCORED, "fill-score"), "scorer"),
    "candidates": "selection",
}


def config(values: Json) -> Json:
    """Any settings file. Only a whole copy of a version 1 run's is changed, and so never one written by hand."""
    is_whole = values.get("format_version") == 1 and values.keys() >= _ALWAYS_WRITTEN
    return _LATER | (_SECOND if values.keys().isdisjoint(_SECOND) else {}) | values if is_whole else values


def record(values: Json, manifest: Callable[[str], Json]) -> Json:
    """A run's own config.toml. What differs from the preset counts as the user's choice."""
    if "format_version" in values and "evaluation.keep_rates" not in values:
        raise KeyError("the last setting that every run wrote")
    if values.get("format_version") != 1:
        return {"given": list(values)} | values
    recorded = manifest("preset").get("values")  # by the second release
    preset = recorded or resolve({"preset": values["preset"]}).flat()
    chosen_by_job = [*FILE_KEYS, SAMPLES, *(() if recorded else _OLD_DEFAULTS)]
    chosen_by_job += SAMPLES if values.get("selection.count") or values["language"] != "en" else ()
    given = [key for key, value in values.items() if value != preset.get(key) and key not in chosen_by_job]
    return _LATER | ({} if recorded else _SECOND) | values | {"given": given}


def evaluation(result: Json) -> Json:
    """An older result scored every test sentence, trained on all silver, and without dev chose `best` on test."""
    older = {"silver_left_out": None, "test_near_silver": 0, "test_documents": None, "best": None}
    is_chosen_on_test = result["with_dev"] and "silver_left_out" not in result
    return (
        older
        | {"architecture": "span", "settings": {"evaluation.steps": result["steps"]}}
        | result
        | ({"best": None} if is_chosen_on_test else {})
    )


def manifest(
    stored: Json, name: str, origins: Mapping[str, Origin], steps: Collection[str], settings: Settings
) -> Json:
    """With its origin, where the step was made from just this. `origins` are of this step and those before it."""
    if not stored or stored.get("format_version") != 1:
        return stored
    is_same = stored.get("fingerprint") in _fingerprints(name, origins, steps, settings)
    return stored | {"origin": origins[name]._replace(version=1)._asdict()} if is_same else stored


def known_as(
    name: str, origins: Mapping[str, Origin], steps: Collection[str], settings: Settings, later: Sequence[Json]
) -> str | None:
    """The old fingerprint by which the manifests of later steps know one that has lost its own."""
    if not any(later) or origins[name].version != 1:
        return None
    first, second = _fingerprints(name, origins, steps, settings)
    named = [each["origin"]["after"].get(name) if "origin" in each else second for each in later if each]
    return next((own for own in (first, second) if own and own in named), None)


def _fingerprints(
    name: str, origins: Mapping[str, Origin], steps: Collection[str], settings: Settings
) -> tuple[str | None, str]:
    settings = settings.oversampled()
    return _first_fingerprints(settings, origins, steps).get(name), _second_fingerprint(settings, name, origins[name])


def _second_fingerprint(settings: Settings, name: str, origin: Origin) -> str:
    kind = "served write" if name == "write" and settings.writer.url else name
    kind = "relabelling check" if name == "check" and settings.check.mode == "relabel" else kind
    counted = _COUNTED.get(kind, "").split() if origin.options else []
    uncounted = [f"{role}.model" for role in origin.models]
    values = {
        key: value
        for key, value in settings.flat().items()
        if (key in counted or key.partition(".")[0] in counted)
        and key not in uncounted
        and value not in (None, (_SECOND | _LATER).get(key))
    }
    own = [*origin.inputs.values(), *origin.models.values(), *[values] * bool(values)]
    return fingerprint(name, list(origin.after.values()), own)


def _first_fingerprints(settings: Settings, origins: Mapping[str, Origin], names: Collection[str]) -> dict[str, str]:
    inputs: Values = {name: own for origin in origins.values() for name, own in origin.inputs.items()}
    models: Values = {role: own for origin in origins.values() for role, own in origin.models.items()}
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

    step("gold", [], inputs.get("gold"))
    step("test", [], inputs.get("test"))
    step("text", ["gold"], inputs.get("text"))
    fine_tuning("tagger", ["gold"])
    learning = (values(settings.voter), settings.tagger.max_sentences, settings.training.precision)
    step("voters", ["gold"], models.get("voter"), *learning, seed)
    step("text-label", ["text", "tagger", "voters"])
    step("write", ["gold"], models.get("writer"), values(settings.writer), boost, seed)
    step("write-label", ["write", "tagger", "voters"])
    step("harvest", ["text-label", "write-label", "test"], settings.harvest.sentences, settings.selection.max_doubt)
    step("mentions", ["gold", "harvest"], inputs.get("names"))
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
