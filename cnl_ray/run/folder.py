"""The run folder: the record of its settings, and the manifests that let a rerun skip what is finished."""

from __future__ import annotations

import hashlib
import logging
import shlex
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from posixpath import relpath
from typing import NamedTuple

from cnl_ray.config import FIELDS, RUN_VERSION, Settings, read_config, resolve, storable, with_implied
from cnl_ray.core.errors import DamagedFile, InputError
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Json, Location
from cnl_ray.run import migration
from cnl_ray.run.claim import Claim
from cnl_ray.run.damage import damaged_files, remedied
from cnl_ray.run.origin import Origin
from cnl_ray.run.shards import list_shards

log = logging.getLogger(__name__)
GOLD, TEST, CANDIDATES, SILVER = "gold", "test", "candidates", "silver"  # the steps that every run has
MARKER, CONFIG = "run.json", "config.toml"
_PRODUCT = "cnl-ray"


class Result(NamedTuple):
    """A step's folder, what its files are made from, and the name by which later steps know them."""

    name: str
    folder: Location
    origin: Origin
    fingerprint: str


class Record(NamedTuple):
    settings: Settings
    given: frozenset[str]  # the keys that the user chose


class RunFolder:
    def __init__(self, root: Location) -> None:
        """Checks that the folder is a run or is free to become one; changes nothing."""
        self.root = root
        self.gold, self.test = root / GOLD, root / "work" / TEST
        self.candidates, self.silver = root / CANDIDATES, root / SILVER
        self.models, self.evaluations, self.export = root / "models", root / "evaluation", root / "export"
        self.config, self.report = root / CONFIG, root / "report.json"
        self._claim: Claim | None = None
        self._marker = self._read_marker()

    @property
    def is_run(self) -> bool:
        return self._marker is not None

    @property
    def is_complete(self) -> bool:
        return bool(self._marker and self._marker.get("complete"))

    @property
    def command(self) -> str:
        """That runs it again."""
        return shlex.join(["cnl-ray", "augment", "--config", str(self.config)])

    def repairable(self) -> AbstractContextManager[None]:
        return remedied(f"This repairs it: {self.command}")

    def require_complete(self) -> None:
        if self._marker == {}:
            raise InputError(f"{self.root / MARKER}: is damaged or gone. This repairs it: {self.command}")
        if not self.is_complete:
            raise InputError(f"{self.root}: the run is not finished. Finish it with: {self.command}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with Claim(self.root) as self._claim:
            self._marker = self._read_marker()
            if not self.is_run:
                self.mark(complete=False)
            yield

    def mark(self, complete: bool) -> None:
        self._marker = {"product": _PRODUCT, "format_version": RUN_VERSION, "complete": complete}
        (self.root / MARKER).write_json(self._marker)

    def recorded(self) -> Record:
        try:
            values = migration.record(read_config(self.config), self.manifest)
            values |= (edited := self._edited(values))
            given = frozenset([*values["given"], *edited]).intersection(FIELDS)
            switched_off = {key: None for key in given if FIELDS[key].default is None}  # TOML has no null
            if lacking := given - values.keys() - switched_off.keys():
                raise InputError(f"{self.config}: lacks {min(lacking)}, which its list `given` names.")
            return Record(resolve(switched_off | values), given)
        except (InputError, KeyError) as error:
            cause = error if isinstance(error, InputError) else f"{self.config}: is cut short."
            raise InputError(f"{cause} Mend it, or delete it and give the run's first command again.") from None

    def save_settings(self, settings: Settings, given: Iterable[str]) -> None:
        self.config.write_bytes(settings.to_toml(given).encode())
        self.save_manifest("settings", values={key: storable(value) for key, value in settings.flat().items()})

    def _edited(self, values: Json) -> Json:
        """What the user has changed in config.toml, which counts as given."""
        written = self.manifest("settings").get("values", {})
        return with_implied({key: value for key, value in values.items() if written.get(key, value) != value})

    def manifest(self, name: str) -> Json:
        try:
            return dict(self._manifest_file(name).read_json())
        except (FileNotFoundError, ValueError, TypeError):  # missing or damaged
            return {}

    def save_manifest(self, name: str, **facts: object) -> None:
        self._confirm()
        self._manifest_file(name).write_json(facts | {"format_version": RUN_VERSION})

    def is_done(self, step: Result, manifest: Json) -> bool:
        if manifest.get("fingerprint") != step.fingerprint or not manifest.get("done"):
            return False
        present = _names_in(step.folder)
        if step.folder == self.silver:  # the user's to edit or delete, so only a folder emptied outright is rebuilt
            return bool(present)
        return set(present) >= set(manifest["files"]) and not damaged_files(step.folder)

    def evaluation(self) -> Json | None:
        """The stored result, if it judged this very gold and silver."""
        result = self.evaluation_of_gold()
        return result if result and self.manifest("evaluation")["silver"] == digest(self.silver) else None

    def evaluation_of_gold(self) -> Json | None:
        """The stored result, if its arms learnt from this very gold."""
        stored = self.manifest("evaluation")
        is_current = stored and stored["gold"] == self.manifest(GOLD).get("fingerprint")
        return migration.evaluation(stored["result"]) if is_current else None

    def save_evaluation(self, result: Json, silver_digest: str, test_file: str) -> None:
        gold = self.manifest(GOLD).get("fingerprint")
        self.save_manifest("evaluation", gold=gold, silver=silver_digest, test=test_file, result=result)

    def test_shards(self) -> list[Location]:
        """Of the job's test set, and of the one that was last evaluated on."""
        name = self.manifest("evaluation").get("test")
        return list_shards(self.test) + ([self.root / name] if name and (self.root / name).exists() else [])

    def held_out_shards(self) -> list[Location]:
        return list_shards(self.gold, "dev") + self.test_shards()

    def clear_export(self) -> None:
        self._rescue_edits(self.export, self.manifest("export"))
        self.export.delete()

    def begin(self, step: Result, *scratch: Location) -> None:
        """Keep the step's finished shards if they stem from the same inputs; else clear them and `scratch`."""
        self._confirm()
        manifest = self.manifest(step.name)
        if step.folder == self.silver:
            self.clear_export()
        if manifest.get("fingerprint") != step.fingerprint:
            if step.folder == self.silver:
                self._rescue_edits(self.silver, manifest)
            self._manifest_file(step.name).delete()
            for folder in (step.folder, *scratch):
                folder.delete()
        lost = set(manifest.get("files", ())).difference(_names_in(step.folder))
        for file in (*damaged_files(step.folder), *(step.folder / name for name in lost if "/" in name)):
            file.parent.delete()  # a model is made again as a whole
        self._save_step(step, done=False)

    def reopen(self, step: Result, shards: Iterable[Location]) -> None:
        """Those shards will come out otherwise, so the step gets a new fingerprint, and all after it starts over."""
        self.mark(complete=False)
        self._save_step(step._replace(fingerprint=fingerprint(step.fingerprint, "reopened")), done=False)
        for shard in shards:
            shard.delete()

    def finish(self, step: Result, seconds: float, rows: int, **facts: object) -> None:
        self._confirm()
        for entry in step.folder.entries():
            if entry.base_name.endswith(".partial"):
                (step.folder / entry.base_name).delete()
        if step.folder == self.silver:
            facts["digest"] = digest(self.silver)
        self._save_step(step, done=True, seconds=seconds, rows=rows, files=_names_in(step.folder), **facts)

    def _save_step(self, step: Result, **facts: object) -> None:
        self.save_manifest(step.name, fingerprint=step.fingerprint, origin=step.origin._asdict(), **facts)

    def _rescue_edits(self, folder: Location, manifest: Json) -> None:
        """Without a digest to tell by, any file may have been edited."""
        if folder.files(recursive=True) and (found := digest(folder)) != manifest.get("digest"):
            rescued = self.root / f"{folder.name}-edited-{found[:8]}"
            folder.copy_to(rescued)
            state = "was" if manifest.get("digest") else "may have been"
            log.warning(f"{folder} {state} edited and is now being rebuilt; its files are kept in {rescued}.")

    def _confirm(self) -> None:
        if self._claim:
            self._claim.confirm()

    def _manifest_file(self, name: str) -> Location:
        return self.root / "manifests" / f"{name}.json"

    def _read_marker(self) -> Json | None:
        """Empty where it is damaged or gone, and the manifests show the folder to be a run."""
        if self.root.exists() and not self.root.is_folder():
            raise InputError(f"{self.root}: is a file, not a run folder.")
        try:
            marker = (self.root / MARKER).read_json()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, DamagedFile):
            marker = None
        if not isinstance(marker, dict) or marker.get("product") != _PRODUCT:
            if looks_like_a_run(self.root):
                return {}
            if any(not entry.base_name.startswith(".") for entry in self.root.entries()):
                raise InputError(
                    f"{self.root}: holds other files and is not a cnl-ray run. Name a run or a new folder."
                )
            return None
        if marker["format_version"] > RUN_VERSION:
            raise InputError(
                f"{self.root}: has format version {marker['format_version']}, and this cnl-ray reads up to "
                f"{RUN_VERSION}. Upgrade cnl-ray."
            )
        return marker


def result_of(name: str, folder: Location, origin: Origin, manifest: Json) -> Result:
    """A step whose origin is unchanged keeps its fingerprint, however that was once made."""
    is_same = "origin" in manifest and not origin.changes_since(Origin(**manifest["origin"]))
    return Result(name, folder, origin, manifest["fingerprint"] if is_same else fingerprint(name, origin))


def looks_like_a_run(folder: Location) -> bool:
    return (
        (folder / CONFIG).exists()
        and (folder / "manifests").is_folder()
        and (folder / "manifests" / f"{GOLD}.json").exists()
    )


def finished_run(path: str) -> RunFolder:
    run = RunFolder(Location.parse(path))
    if not run.is_run:
        raise InputError(f"{path}: no cnl-ray run is there. Name the folder that `cnl-ray augment` wrote.")
    run.require_complete()
    return run


def digest(folder: Location) -> str:
    """A hash of the names and contents of a folder's files."""
    hashed = hashlib.sha256()
    for file in folder.files(recursive=True):
        hashed.update(file.path.removeprefix(folder.path).encode())
        with file.open() as stream:
            while chunk := stream.read(1 << 22):
                hashed.update(chunk)
    return hashed.hexdigest()[:20]


def _names_in(folder: Location) -> list[str]:
    return [relpath(file.path, folder.path) for file in folder.files(recursive=True)]
