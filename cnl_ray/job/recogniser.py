"""The recogniser that a job leaves: its tagger and voters, as a folder that stands alone."""

from collections.abc import Mapping
from typing import Any

from cnl_ray.config import Settings
from cnl_ray.core.errors import InputError
from cnl_ray.core.voting import Ballot
from cnl_ray.files import Location
from cnl_ray.job import model_sources, revisions
from cnl_ray.recipe import recipe
from cnl_ray.report.card import render_card
from cnl_ray.steps.vote import read_ballot
from cnl_ray.store.models import CARD_FILE, VOTE_FILE, Model
from cnl_ray.store.profile import PROFILE_FILE
from cnl_ray.store.run import RunFolder


def job_models(run: RunFolder, settings: Settings) -> dict[str, Model]:
    """`tagger`, and `vote` where there are voters. The last is the one to use."""
    steps = {step.name for step in recipe(settings)}
    if "tagger" not in steps:
        return {}
    tagger: Location | str = run.models / "tagger"
    if settings.tagger.trained and not (run.models / "tagger" / "config.json").exists():
        try:
            tagger = model_sources.locate("tagger", settings)
        except InputError:  # the first release kept no copy, and the folder has moved
            return {}
        tagger = revisions.recorded(run.root).get(tagger, tagger) if isinstance(tagger, str) else tagger
    found = {"tagger": Model([tagger], Ballot())}
    if "voters" in steps:
        voters = [run.models / "voters" / str(index) for index in range(settings.voter.count)]
        found["vote"] = Model([tagger, *voters], read_ballot(run.vote)[0] if "vote" in steps else Ballot())
    return found


def describe(run: RunFolder, settings: Settings) -> dict[str, Any] | None:
    """Makes `models/` stand alone, and returns what the report says of it."""
    if not (models := job_models(run, settings)):
        for name in (VOTE_FILE, CARD_FILE):
            (run.models / name).delete()
        return None
    if isinstance(brought := models["tagger"].members[0], Location) and brought != run.models / "tagger":
        for file in sorted(brought.files(), key=lambda file: file.name == "config.json"):  # which marks a whole copy
            file.copy_to(run.models / "tagger" / file.name)
    *_, (name, model) = job_models(run, settings).items()
    (run.models / VOTE_FILE).write_json(model.to_json(run.models))
    scores = {"tagger": max(training["dev_scores"])} if (training := run.manifest("tagger").get("training")) else {}
    scores |= read_ballot(run.vote)[1] if any(step.name == "vote" for step in recipe(settings)) else {}
    return {"name": name, "folder": "models", "dev_f1": scores}


def write_cards(run: RunFolder, report: Mapping[str, Any]) -> None:
    own, arms = report["run"].get("recogniser"), (report["evaluation"] or {}).get("arms", {})
    folders = {name: arm["model"] for name, arm in arms.items() if name not in ("tagger", "vote")}
    for name, folder in (folders | ({own["name"]: own["folder"]} if own else {})).items():
        if (run.root / folder).exists():
            (run.root / folder / CARD_FILE).write_bytes(render_card(report, name).encode())
            (run.gold / PROFILE_FILE).copy_to(run.root / folder / PROFILE_FILE)  # for splitting text alike
