"""Entities as layers of tags: BIO, IOB1 and BIOES, with the spellings BILOU and BMES, and labels alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cnl_ray.core.sentence import Entity
from cnl_ray.formats import fields
from cnl_ray.formats.problems import Invalid, shown

Cell = tuple[tuple[str, str], ...]  # B, I, E or S and the label, for each level; empty outside every entity

PLACEHOLDERS = ("", "_", "-", "*")
JOINER = re.compile(r"[|#+,;\s]{1,3}(?=[BIESLUM]-)|[/:&^~](?=[BI]-)|[|#](?=O(?:[|#]|$))")  # of tags in one cell
IN_ONE_CELL = re.compile(r' \S{1,40}[\t,;|]"?(?:[BI]-[\w-]+ ){0,9}O (?:O|[BI]-[\w-]+) ')  # words, then their tags
FORMULA = re.compile(r"""'*"?(?:=.*\w|[-+@].*(?:\w[(|!]|\d[-+*/^]\w*\d))""")  # a cell that a spreadsheet would compute
_TAG = re.compile(r"(?P<prefix>[BIESLUM](?=_)|[BIESLUMbieslum](?=-)).(?P<label>.+)")
_PREFIX_LAST = re.compile(r"(?:(?P<label>.+)[-_])?(?P<prefix>[BIES])")  # PER-B, or B where there is one type
_OUTSIDE = ("other", "out", "outside", "none")
_SPELLINGS = {"L": "E", "U": "S", "M": "I"}


@lru_cache(maxsize=4096)
def is_tag(cell: str) -> bool:
    return all(part in ("O", "o") or _TAG.fullmatch(part) for part in JOINER.split(cell))


def has_prefix(cell: str) -> bool:
    return is_tag(cell) and bool(cell.strip("Oo|#"))


def outside(cells: Sequence[str]) -> str:
    """What stands for O in tags that have none: the one frequent tag without a prefix, or a word that says so."""
    plain = Counter(cell for cell in cells if cell not in PLACEHOLDERS and not has_prefix(cell))
    name, count = max(plain.items(), key=lambda item: item[1], default=("", 0))
    is_only = count >= max(3, 0.9 * (plain.total() - 1)) and any(map(has_prefix, cells))
    return name if "O" not in plain and (is_only or (count > len(cells) / 3 and name.lower() in _OUTSIDE)) else ""


@lru_cache(maxsize=4096)
def parse(cell: str, bare: bool = False, labels: str = "", column: int = 0) -> Cell:
    """`bare` allows labels without B- or I-. `labels` lists the tags that numbers stand for."""
    if (labels or bare) and re.fullmatch(r"-?\d{1,9}", cell):
        if not labels or not 0 <= int(cell) <= labels.count("+"):
            raise Invalid(f"the tag {cell} has no name; list the tags in order, as in --format labels=O+B-PER+I-PER.")
        cell, bare = labels.split("+")[int(cell)], True
    tags, where = [], f" in column {column}" if column else ""
    for part in cell.split("|") if bare and not is_tag(cell) else JOINER.split(cell):
        if part in ("O", "o", *PLACEHOLDERS):
            tags.append(("O", ""))
        elif found := _TAG.fullmatch(part) or (bare and _PREFIX_LAST.fullmatch(part)):
            prefix = found["prefix"].upper()
            tags.append((_SPELLINGS.get(prefix, prefix), fields.label(found["label"] or "entity")))
        elif bare:
            tags.append(("I", fields.label(part)))
        else:
            raise Invalid(f"{shown(cell)}{where} is not a tag such as O, B-PER or I-PER.")
    return tuple(tags) if any(label for _, label in tags) else ()


def decode(cells: Iterable[tuple[int, Cell]]) -> tuple[list[Entity], list[Entity]]:
    """From tokens' positions and tags in any of the schemes: the entities, and those that opened without B or S."""
    entities, unopened = list[Entity](), list[Entity]()
    before: dict[int, int] = {}  # the entity that is open at each level
    for at, cell in cells:
        now = {}
        for level, (prefix, label) in enumerate(cell):
            # Joined tags change their level when a neighbour ends, so a tag continues its label at any level.
            if prefix in "IE" and (same := [n for n, index in before.items() if entities[index][1:] == (at, label)]):
                index = before[level if level in same else same[0]]
                entities[index] = Entity(entities[index].start, at + 1, label)
            elif label:
                index = len(entities)
                entities.append(Entity(at, at + 1, label))
                unopened += entities[-1:] if prefix in "IE" else ()
            if prefix in "BI":
                now[level] = index
        before = now
    return entities, unopened


def layers(entities: Sequence[Entity]) -> list[list[Entity]]:
    """Outer entities first. An entity that crosses another or shares its span goes to a further layer too."""
    found: list[list[Entity]] = []
    for entity in entities:
        if not (free := next((layer for layer in found if layer[-1].end <= entity.start), [])):
            found.append(free)
        free.append(entity)
    return found


def encode(layer: Sequence[Entity], length: int, scheme: str) -> list[str]:
    tags = ["O"] * length
    for start, end, label in layer:
        tags[start:end] = [f"I-{label}"] * (end - start)
        if scheme != "iob1" or (start and tags[start - 1][2:] == label):
            tags[start] = f"B-{label}"
        if scheme == "bioes":
            tags[end - 1] = f"{'S' if end - start == 1 else 'E'}-{label}"
    return tags
