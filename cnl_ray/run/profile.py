"""What the steps need to know about the gold corpus as a whole."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from cnl_ray.config import FORMAT_VERSION
from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.files import Location

PROFILE_FILE = "profile.json"
_MOST_WORDS = 50_000


@dataclass
class Profile:
    """Covers the sentences that are sources of silver data."""

    sources: int = 0
    nested: int = 0
    types: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)

    def add(self, sentence: Sentence) -> None:
        self.sources += 1
        self.nested += len(sentence.nested_entities())
        self.types.update(entity.type for entity in sentence.entities)
        self.labels.update(cnlc.encode(sentence))
        self.words.update(sentence.tokens)
        if len(self.words) > 2 * _MOST_WORDS:
            self.words = Counter(dict(self.words.most_common(_MOST_WORDS)))

    @property
    def entity_labels(self) -> list[str]:
        """In the fixed order in which models add them."""
        return sorted(self.labels.keys() - {cnlc.OUTSIDE})

    def save(self, folder: Location) -> None:
        (folder / PROFILE_FILE).write_json(vars(self))

    @classmethod
    def load(cls, folder: Location) -> Profile:
        stored = (folder / PROFILE_FILE).read_json()
        counters = (Counter(stored[name]) for name in ("types", "labels", "words"))
        return cls(stored["sources"], stored["nested"], *counters)


def save_splitter(splitter: Splitter, model: Location) -> None:
    """A model's folder is passed on, so its profile has none of the corpus's words."""
    (model / PROFILE_FILE).write_json({"format_version": FORMAT_VERSION, "splitting": splitter.to_json()})


def load_splitter(folder: Location) -> Splitter:
    """From gold's profile or a model's."""
    stored = (folder / PROFILE_FILE).read_json()
    return Splitter.learn(Counter(stored["words"])) if "words" in stored else Splitter.from_json(stored["splitting"])
