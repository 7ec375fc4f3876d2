"""Which steps a run has finished, which are to do, and which of those replace older work, and why."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cnl_ray.config import Role, Settings
from cnl_ray.engine.step import Map, Source, Step, find
from cnl_ray.files import Json
from cnl_ray.inputs import Inputs
from cnl_ray.run import migration
from cnl_ray.run.folder import SILVER, Result, RunFolder, digest, result_of
from cnl_ray.run.origin import INPUT_NAMES, Origin
from cnl_ray.steps.ask import Ask


class Plan(NamedTuple):
    results: dict[str, Result]
    waiting: list[Step]
    replaced: dict[str, str]
    unanswered: int  # requests to send again; an answer replaces the steps after the writing
    mended: dict[str, Json]  # manifests to save before any work

    def save_mended(self, run: RunFolder) -> None:
        for name, manifest in self.mended.items():
            run.save_manifest(name, **manifest)


def plan(steps: Sequence[Step], settings: Settings, models: Mapping[Role, str], inputs: Inputs, run: RunFolder) -> Plan:
    stored = {step.name: run.manifest(step.name) for step in steps}
    origins, manifests, results = dict[str, Origin](), dict[str, Json](), dict[str, Result]()
    for step in steps:
        name = step.name
        earlier = {need.name: results[need.name].fingerprint for need in step.needs}
        origins[name] = step.origin(earlier, models, inputs.hashes)
        manifests[name] = migration.manifest(stored[name], name, origins, stored.keys(), settings)
        if isinstance(step, Source) and stored[name].get("essence", "") == step.essence(inputs):
            manifests[name] = stored[name] | {"origin": origins[name]._asdict()}
        results[name] = result_of(name, step.folder_in(run.root), origins[name], manifests[name])
        later = [stored[other.name] for other in steps if step in other.needs]
        if not stored[name] and (known := migration.known_as(name, origins, stored.keys(), settings, later)):
            results[name] = results[name]._replace(fingerprint=known)

    waiting = [step for step in steps if not run.is_done(results[step.name], manifests[step.name])]
    read = [need for step in waiting for need in step.needs]
    waiting = [step for step in waiting if manifests[step.name] or step in read or not isinstance(step, Map)]
    if [step.name for step in waiting] == [SILVER] and not manifests[SILVER] and run.is_complete and run.silver.files():
        # Only its manifest is lost. Without a digest, the shards count as edited from here on.
        found = {"fingerprint": results[SILVER].fingerprint, "origin": origins[SILVER]._asdict()}
        waiting, manifests[SILVER] = [], found | {"done": True, "seconds": 0.0, "rows": 0}
    replaced = {
        name: _why(result.origin, manifests[name])
        for name, result in results.items()
        if manifests[name].get("fingerprint", result.fingerprint) != result.fingerprint
    }
    mended = {name: own for name, own in manifests.items() if own != stored[name]}
    return Plan(results, waiting, replaced, _unanswered(steps, waiting, run), mended)


def _unanswered(steps: Sequence[Step], waiting: Sequence[Step], run: RunFolder) -> int:
    """None is asked again where that could replace silver that the user has edited."""
    if not (ask := find(steps, Ask)) or any(step is ask or step in ask.needs for step in waiting):
        return 0
    is_edited = run.is_complete and run.manifest(SILVER).get("digest") != digest(run.silver)
    return 0 if is_edited else ask.unanswered(run.root)


def _why(origin: Origin, manifest: Json) -> str:
    if "origin" in manifest:
        return "; ".join(origin.changes_since(Origin(**manifest["origin"])))
    causes = [f"the {INPUT_NAMES[name]} data" for name in origin.inputs] + ["a setting"] * bool(origin.options)
    return f"{' or '.join(causes + ['an earlier step'] * bool(origin.after)) or 'its model'} changed"
