"""The recogniser that a job leaves: its tagger and voters, as a folder that stands alone."""

from contextlib import suppress

from cnl_ray.config import Settings
from cnl_ray.core.errors import DamagedFile, InputError
from cnl_ray.core.voting import Ballot
from cnl_ray.engine.step import find, the
from cnl_ray.files import Json, Location
from cnl_ray.preflight import model_sources, revisions
from cnl_ray.recipe import recipe
from cnl_ray.report.card import render_card
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.models import CARD_FILE, JOB_MODELS, VOTE_FILE, Model
from cnl_ray.run.profile import PROFILE_FILE, load_splitter, save_splitter
from cnl_ray.steps.answered import Answered
from cnl_ray.steps.train_tagger import TrainTagger
from cnl_ray.steps.weigh import Challenge, Weigh, latest_vote


def job_models(run: RunFolder, settings: Settings) -> dict[str, Model]:
    """`tagger`, and `vote` where there are voters or later members. The last is the one to use."""
    steps = recipe(settings)
    if not (training := find(steps, TrainTagger)):
        return {}
    tagger: Location | str = (own := training.folder_in(run.root))
    if training.brought and not (own / "config.json").exists():
        try:
            tagger = model_sources.locate("tagger", settings)
        except InputError:  # its folder has moved
            return {}
        tagger = revisions.recorded(run.root).get(tagger, tagger) if isinstance(tagger, str) else tagger
    found = {"tagger": Model([tagger], Ballot()), "vote": latest_vote(steps, run.root, tagger)}
    return found if found["vote"].members != [tagger] else {"tagger": found["tagger"]}


def withdraw(run: RunFolder) -> None:
    """While some of its members are trained anew, `models/` is no recogniser."""
    for name in (VOTE_FILE, CARD_FILE, PROFILE_FILE):
        (run.models / name).delete()


def describe(run: RunFolder, settings: Settings) -> Json | None:
    """Makes `models/` stand alone, and returns what the report says of it."""
    if not (models := job_models(run, settings)):
        withdraw(run)
        return None
    training = the(steps := recipe(settings), TrainTagger)
    if isinstance(brought := models["tagger"].members[0], Location) and brought != training.folder_in(run.root):
        for file in sorted(brought.files(), key=lambda file: file.name == "config.json"):  # which marks a whole copy
            file.copy_to(training.folder_in(run.root) / file.name)
    *_, (name, model) = job_models(run, settings).items()
    (run.models / VOTE_FILE).write_json(model.to_json(run.models))
    scores = {"tagger": max(summary["dev_scores"])} if (summary := run.manifest(training.name).get("training")) else {}
    about: Json = {"name": name, "folder": "models"}
    before_answers = scores.get("tagger")
    for step in (step for step in steps if isinstance(step, Weigh)):
        stored = step.stored(run.root)
        if isinstance(step, Challenge):
            about["related"] = {"kept": stored["kept"], "dev_f1": stored["dev_f1"]["vote"]}
        if stored["kept"]:
            scores |= stored["dev_f1"] if type(step) is Weigh else {"vote": stored["dev_f1"]["vote"]}
            before_answers = before_answers if step.earlier(Answered) else scores["vote"]
    if settings.answers.count:
        about["rounds"] = _rounds(run, before_answers, settings.answers.count, scores["vote"])
    return about | {"dev_f1": scores}


def _rounds(run: RunFolder, before: float | None, answers: int, now: float) -> list[Json]:
    """Dev F1 by the number of answers. Earlier rounds count for as long as the vote that they began from stays."""
    stored = run.manifest("rounds")
    earlier = stored["rounds"] if stored and stored["before"] == before else []
    first = [] if before is None else [{"answers": 0, "dev_f1": before}]
    rounds = [*first, *(each for each in earlier if 0 < each["answers"] < answers), {"answers": answers, "dev_f1": now}]
    run.save_manifest("rounds", before=before, rounds=rounds)
    return rounds


def write_cards(run: RunFolder, report: Json) -> None:
    for profile in run.evaluations.files(PROFILE_FILE, recursive=True):  # an arm that is outdated may be shared too
        with suppress(DamagedFile):
            save_splitter(load_splitter(profile.parent), profile.parent)
    own, arms = report["run"].get("recogniser"), (report["evaluation"] or {}).get("arms", {})
    folders = {name: arm["model"] for name, arm in arms.items() if name not in JOB_MODELS}
    for name, folder in (folders | ({own["name"]: own["folder"]} if own else {})).items():
        if (run.root / folder).exists():
            model = Model.at(run.root / folder) if own and name == own["name"] else None
            from_hub = [member for member in (model.members if model else ()) if isinstance(member, str)]
            (run.root / folder / CARD_FILE).write_bytes(render_card(report, name, from_hub).encode())
            save_splitter(load_splitter(run.gold), run.root / folder)
