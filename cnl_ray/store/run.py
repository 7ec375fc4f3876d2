"""The run folder, and the manifests that let a rerun skip what is finished."""

from __future__ import annotations

import hashlib
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.files import Location
from cnl_ray.store.claim import Claim
from cnl_ray.store.shards import list_shards

log = logging.getLogger(__name__)

_MARKER = "run.json"
_PRODUCT = "cnl-ray"


@dataclass(frozen=True)
class Result:
    """A step's folder, and the hash of all that its files depend on."""

    name: str
    folder: Location
    fingerprint: str


class RunFolder:
    def __init__(self, root: Location) -> None:
        """Checks that the folder is a run or is free to become one; changes nothing."""
        self.root = root
        self.gold = root / "gold"
        self.test = root / "work" / "test"
        self.labelled_text = root / "work" / "text-label"
        self.vote = root / "work" / "vote"
        self.models = root / "models"
        self.silver = root / "silver"
        self.candidates = root / "candidates"
        self.export = root / "export"
        self.config = root / "config.toml"
        self.report = root / "report.json"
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
        """That runs it again. With --out, since a moved run's settings still name its old place."""
        return shlex.join(["cnl-ray", "augment", "--config", str(self.config), "--out", str(self.root)])

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with Claim(self.root) as self._claim:
            self._marker = self._read_marker()
            if not self.is_run:
                self.mark(complete=False)
            yield

    def mark(self, complete: bool) -> None:
        self._marker = {"product": _PRODUCT, "format_version": FORMAT_VERSION, "complete": complete}
        (self.root / _MARKER).write_json(self._marker)

    def manifest(self, name: str) -> dict[str, Any]:
        try:
            return dict(self._manifest_file(name).read_json())
        except (FileNotFoundError, ValueError, TypeError):  # missing or damaged
            return {}

    def is_done(self, step: Result) -> bool:
        manifest = self.manifest(step.name)
        if manifest.get("fingerprint") != step.fingerprint or not manifest.get("done"):
            return False
        present = {file.name for file in step.folder.files()}
        # Silver shards are the user's to edit or delete, so only a folder emptied outright is rebuilt.
        return bool(present) if step.folder == self.silver else present >= set(manifest["files"])

    def is_outdated(self, step: Result) -> bool:
        return self.manifest(step.name).get("fingerprint", step.fingerprint) != step.fingerprint

    def evaluation(self) -> dict[str, Any] | None:
        """The stored result, if it judged this very gold and silver."""
        stored = self.manifest("evaluation")
        current = stored and stored["gold"] == self.manifest("gold").get("fingerprint")
        return dict(stored["result"]) if current and stored["silver"] == digest(self.silver) else None

    def held_out_shards(self) -> list[Location]:
        return list_shards(self.gold, "dev") + list_shards(self.test)

    def record(self, name: str, **facts: Any) -> None:
        self._confirm()
        self._manifest_file(name).write_json({"format_version": FORMAT_VERSION} | facts)

    @contextmanager
    def replacing_export(self) -> Iterator[None]:
        self._rescue_edits(self.export, self.manifest("export"))
        yield
        self.record("export", digest=digest(self.export))

    def begin(self, step: Result, *scratch: Location) -> None:
        """Keep the step's finished shards if they stem from the same inputs; else clear them and `scratch`."""
        self._confirm()
        manifest = self.manifest(step.name)
        if manifest.get("fingerprint") != step.fingerprint:
            if step.folder == self.silver:
                self._rescue_edits(self.silver, manifest)
                with self.replacing_export():
                    self.export.delete()  # it holds the old silver
            self._manifest_file(step.name).delete()
            for folder in (step.folder, *scratch):
                folder.delete()
        self.record(step.name, fingerprint=step.fingerprint, done=False)

    def finish(self, step: Result, seconds: float, rows: int, **facts: Any) -> None:
        self._confirm()
        for entry in step.folder.entries():
            if entry.base_name.endswith(".partial"):
                (step.folder / entry.base_name).delete()
        if step.folder == self.silver:
            facts["digest"] = digest(self.silver)
        files = [file.name for file in step.folder.files()]
        self.record(
            step.name, fingerprint=step.fingerprint, done=True, seconds=seconds, rows=rows, files=files, **facts
        )

    def _rescue_edits(self, folder: Location, manifest: dict[str, Any]) -> None:
        if "digest" in manifest and folder.files(recursive=True) and (found := digest(folder)) != manifest["digest"]:
            rescued = self.root / f"{folder.name}-edited-{found[:8]}"
            folder.copy_to(rescued)
            log.warning(f"{folder} was edited and is now being rebuilt; the edited files are in {rescued}.")

    def _confirm(self) -> None:
        if self._claim:
            self._claim.confirm()

    def _manifest_file(self, name: str) -> Location:
        return self.root / "manifests" / f"{name}.json"

    def _read_marker(self) -> dict[str, Any] | None:
        if self.root.exists() and not self.root.is_folder():
            raise InputError(f"{self.root}: is a file, not a run folder.")
        try:
            marker = (self.root / _MARKER).read_json()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
            marker = None
        if not isinstance(marker, dict) or marker.get("product") != _PRODUCT:
            if any(not entry.base_name.startswith(".") for entry in self.root.entries()):
                raise InputError(
                    f"{self.root}: holds other files and is not a cnl-ray run. Name a run or a new folder."
                )
            return None
        if marker["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.root}: has format version {marker['format_version']}, and this cnl-ray reads up to "
                f"{FORMAT_VERSION}. Upgrade cnl-ray."
            )
        return marker


def finished_run(path: str) -> RunFolder:
    run = RunFolder(Location.parse(path))
    if not run.is_run:
        raise InputError(f"{path}: no cnl-ray run is there. Name the folder that `cnl-ray augment` wrote.")
    if not run.is_complete:
        raise InputError(f"{path}: the run is not finished. Finish it with: {run.command}")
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
