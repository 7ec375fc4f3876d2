"""Which steps a job has, and whose shards each one reads. Each strategy's candidates pass through one chain."""

from cnl_ray.config import Settings

HARVEST_SPLIT = "train-harvest"  # sources besides gold; their shards sort after gold's

READS = {
    "text-label": "text",
    "text-score": "text-label",
    "write": "gold",
    "write-label": "write",
    "write-score": "write-label",
    "replace": "gold",
    "replace-score": "replace",
    "keywords": "gold",
    "embed": "gold",
    "fuse": "embed",
    "generate": "fuse",
    "check": "generate",
    "score": "check",
}

# The steps that load each model.
USED_BY = {
    "tagger": ("tagger", "keywords", "check", "text-label", "write-label"),
    "voter": ("voters",),
    "writer": ("write",),
    "generator": ("generator", "generate"),
    "retrieval": ("embed",),
    "scorer": ("score", "text-score", "write-score", "replace-score"),
}


def chains(settings: Settings) -> dict[str, list[str]]:
    """The chains that are switched on, by the name that their shards of candidates and silver get."""
    every = {
        "unlabelled": (settings.data.unlabelled, ["text-label", "text-score"]),
        "continuation": (settings.writer.samples, ["write", "write-label", "write-score"]),
        "mention": (settings.mentions.samples, ["replace", "replace-score"]),
        "part": (settings.generation.samples, ["fuse", "generate", "check", "score"]),
    }
    scored = {name for name in every if settings.selection.by == "fluency" and _gives_silver(name, settings)}
    return {name: steps if name in scored else steps[:-1] for name, (is_on, steps) in every.items() if is_on}


def _gives_silver(chain: str, settings: Settings) -> bool:
    return chain != "unlabelled" or settings.harvest.as_silver


def silver_chains(settings: Settings) -> dict[str, list[str]]:
    return {name: steps for name, steps in chains(settings).items() if _gives_silver(name, settings)}


def labelled_steps(settings: Settings) -> list[str]:
    """The steps that label new text, from which sources are harvested."""
    return [step for steps in chains(settings).values() for step in steps if step.endswith("-label")]


def step_names(settings: Settings) -> list[str]:
    """In running order."""
    on, labels = chains(settings), bool(labelled_steps(settings))
    generates = "part" in on
    votes = settings.voter.count and (labels or (generates and settings.check.mode == "relabel"))
    parts = [
        (True, ["gold", "test"]),
        ("unlabelled" in on, ["text"]),
        (labels or generates, ["tagger"]),
        (votes, ["voters"]),
        (True, on.get("unlabelled", []) + on.get("continuation", [])),
        (labels and settings.harvest.sentences and (generates or "mention" in on), ["harvest"]),
        ("mention" in on or settings.generation.new_mentions, ["mentions"]),
        (True, on.get("mention", [])),
        (generates, ["keywords", "embed", "generator", "index", *on.get("part", [])]),
        (True, ["candidates", "silver"]),
    ]
    return [name for is_needed, names in parts if is_needed for name in names]


def roles_of(steps: list[str]) -> list[str]:
    return [role for role, users in USED_BY.items() if set(users) & set(steps)]
