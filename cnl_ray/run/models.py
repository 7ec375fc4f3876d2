"""Where a recogniser lies: in one folder, or as a vote of several."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import DamagedFile, InputError
from cnl_ray.core.voting import Ballot
from cnl_ray.files import Json, Location
from cnl_ray.run.damage import require_whole
from cnl_ray.run.graphs import GRAPH_SETTINGS, QUANTISED, graph_in, require_whole_graph

VOTE_FILE, CARD_FILE = "vote.json", "README.md"
JOB_MODELS = ("tagger", "vote")  # among the arms of an evaluation
_PARTS = {  # a model that has the first has one of the others
    "config.json": ("model.safetensors", "model.bin", ".index.json"),
    "tokenizer_config.json": ("tokenizer.json", "vocab.txt", "vocab.json", ".model"),
    "recogniser.json": ("span_head.safetensors",),
    "span_head.safetensors": ("recogniser.json",),
}


class Model(NamedTuple):
    """With a ballot, the first member is a tagger and the others are its voters. One that is text is on the hub."""

    members: Sequence[Location | str]
    ballot: Ballot | None = None

    @property
    def folders(self) -> list[Location]:
        return [member for member in self.members if isinstance(member, Location)]

    @property
    def graph(self) -> Location | None:
        """Of a folder that `train` wrote. It is used in place of the weights."""
        return graph_in(self.folders[0]) if self.folders and not self.ballot else None

    def require_whole(self) -> None:
        """A model that lacks a part may load all the same, and label nonsense."""
        if graph := self.graph:
            require_whole_graph(graph)
            return
        for folder in self.folders:
            if "config.json" not in (names := [file.name for file in folder.files()]):
                raise DamagedFile(f"{folder}: the model is gone.")
            for part, others in _PARTS.items():
                if part in names and not any(name.endswith(others) for name in names):
                    raise DamagedFile(f"{folder}: has {part}, but no {others[0]} beside it.")
            require_whole(folder)

    def local(self, fetch: Callable[[Location], str]) -> list[str]:
        return [member if isinstance(member, str) else fetch(member) for member in self.members]

    def copied_to(self, copies: str) -> list[str]:
        """Its members by local names. Those that lie elsewhere are copied under that folder."""

        def fetch(folder: Location) -> str:
            if not folder.is_local:
                folder.copy_to(folder := Location.parse(tempfile.mkdtemp(dir=copies)))
            return folder.path

        return self.local(fetch)

    def to_json(self, base: Location) -> Json:
        members = [
            {"hub": each} if isinstance(each, str) else {"folder": each.path.removeprefix(f"{base.path}/")}
            for each in self.members
        ]
        return {"format_version": FORMAT_VERSION, "members": members, "ballot": self.ballot and self.ballot._asdict()}

    @classmethod
    def from_json(cls, stored: Json, base: Location) -> Model:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{base}: format version {stored['format_version']} is newer than this cnl-ray reads.")
        members = [each.get("hub") or base / each["folder"] for each in stored["members"]]
        return cls(members, stored["ballot"] and Ballot(**stored["ballot"]))

    @classmethod
    def at(cls, folder: Location) -> Model | None:
        if not folder.is_folder():
            return None
        if (folder / VOTE_FILE).exists():
            return cls.from_json((folder / VOTE_FILE).read_json(), folder)
        if (folder / GRAPH_SETTINGS).exists() or (folder / QUANTISED).exists():
            return cls([folder])
        if not (folder / "config.json").exists():
            return None
        is_tagger = "O" in (folder / "config.json").read_json().get("id2label", {}).values()
        return cls([folder]) if is_tagger or (folder / "recogniser.json").exists() else None
