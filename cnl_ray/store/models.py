"""Where a recogniser lies: in one folder, or as a vote of several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core.errors import InputError
from cnl_ray.core.voting import Ballot
from cnl_ray.files import Location

VOTE_FILE, CARD_FILE = "vote.json", "README.md"


class Model(NamedTuple):
    """With a ballot, the first member is a tagger and the others are its voters. One that is text is on the hub."""

    members: Sequence[Location | str]
    ballot: Ballot | None = None

    @property
    def folders(self) -> list[Location]:
        return [member for member in self.members if isinstance(member, Location)]

    def local(self, fetch: Callable[[Location], str]) -> list[str]:
        return [member if isinstance(member, str) else fetch(member) for member in self.members]

    def to_json(self, base: Location) -> dict[str, Any]:
        members = [
            {"hub": each} if isinstance(each, str) else {"folder": each.path.removeprefix(f"{base.path}/")}
            for each in self.members
        ]
        return {"format_version": FORMAT_VERSION, "members": members, "ballot": self.ballot and self.ballot._asdict()}

    @classmethod
    def from_json(cls, stored: dict[str, Any], base: Location) -> Model:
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
        if not (folder / "config.json").exists():
            return None
        is_tagger = "O" in (folder / "config.json").read_json().get("id2label", {}).values()
        return cls([folder]) if is_tagger or (folder / "recogniser.json").exists() else None
