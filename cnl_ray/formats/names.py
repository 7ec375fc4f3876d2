"""A user's own names: `TYPE<tab>name` a line, or JSON records whose entities are the names."""

from collections.abc import Callable, Collection, Iterator

from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.formats import fields, json_files
from cnl_ray.formats.discovery import find_sources
from cnl_ray.formats.problems import Invalid, Place, Problems, shown
from cnl_ray.formats.reading import sentences_of
from cnl_ray.formats.registry import binary_kind, recognise
from cnl_ray.formats.source import Source


def read_names(
    path: str, types: Collection[str], split: Callable[[str], list[str]], problems: Problems
) -> Iterator[Sentence]:
    """Each name as a sentence. `types` are those that the corpus has, and `split` tokenises as it does."""

    def read(source: Source) -> Iterator[tuple[Place, Sentence]]:
        if cause := binary_kind(source):
            raise Invalid(cause)
        reader = recognise(source) if json_files.recognise(source) else None
        for place, sentence in reader(source) if reader else _lines(source, split):
            if unknown := sorted({entity.type for entity in sentence.entities}.difference(types)):
                place.reject(Invalid(f"the corpus has no type {shown(unknown[0])}, only {', '.join(sorted(types))}."))
            elif sentence.crosses:
                place.reject(Invalid("its entities cross, so neither can replace a mention."))
            else:
                yield place, sentence

    return sentences_of(path, find_sources(path, problems)[0], read, problems)


def _lines(source: Source, split: Callable[[str], list[str]]) -> Iterator[tuple[Place, Sentence]]:
    for number, line in source.lines():
        if not line.strip():
            continue
        place = source.place.at(number)
        try:
            kind, *rest = (part.strip() for part in fields.text(line, "the line").rstrip().split("\t"))
            if len(rest) != 1 or not kind:
                raise Invalid(f"expected a type, a tab and a name, and found {shown(line)}.")
        except Invalid as error:
            place.reject(error)
        else:
            tokens = split(rest[0])
            yield place, Sentence(tuple(tokens), (Entity(0, len(tokens), kind),))
