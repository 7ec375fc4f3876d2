"""Gold plus silver, and dev, in the formats that the user trains with."""

import itertools
from collections.abc import Callable, Iterator

from cnl_ray import formats
from cnl_ray.config import Settings
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.formats.origins import FOR_PEOPLE, Mark, marked
from cnl_ray.run import shards
from cnl_ray.run.folder import SILVER, RunFolder, digest

_MOST_HELD = 50_000  # sentences; more are read anew for each round
Source = Callable[[], Iterator[Sentence]]


def silver_sentences(run: RunFolder, quiet: bool = False) -> Iterator[Sentence]:
    """As they are on disk now. A user may have edited them, so they are checked like any corpus."""
    files = run.silver.files()
    if any(not file.name.endswith(".parquet") or shards.count_rows(file) for file in files):
        yield from formats.read(run.silver.uri, problems=formats.Problems(quiet=quiet))


def export(run: RunFolder, settings: Settings) -> None:
    run.clear_export()
    if not settings.export:
        return

    def gold(split: str = "train") -> Iterator[Sentence]:
        return map(Sentence.from_row, shards.read_rows(run.gold, split))

    sources: dict[str, Source] = {"gold": gold, "silver": lambda: silver_sentences(run, quiet=True)}
    sizes = {"gold": sum(1 for _ in gold()), "silver": sum(1 for _ in silver_sentences(run))}
    for name in settings.export:
        if name in FOR_PEOPLE or not sizes["silver"]:
            train = (marked(each, Mark(origin)) for origin, source in sources.items() for each in source())
        else:  # in turns, as the batches with which the gain is measured are half gold
            halves = [_filled(max(sizes.values()), sources[key], sizes[key], key, settings.seed) for key in sources]
            train = (each for pair in zip(*halves, strict=True) for each in pair)
        dev = (marked(each, Mark("gold")) for each in gold("dev"))
        if name == "datasets":
            formats.write({"train": train, "validation": dev}, (run.export / name).uri, name)
        else:
            for split, sentences in (("train", train), ("dev", dev)):
                formats.write(sentences, (run.export / name / formats.default_name(name, split)).uri, name)
    run.save_manifest("export", digest=digest(run.export), silver=digest(run.silver))


def follow_silver(run: RunFolder, settings: Settings) -> None:
    exported = run.manifest("export").get("silver") or run.manifest(SILVER).get("digest")
    if settings.export and exported != digest(run.silver):
        export(run, settings)


def _filled(rows: int, source: Source, size: int, origin: str, seed: int) -> Iterator[Sentence]:
    """The source's sentences in rounds. The last takes a random part, so that no document counts for more."""
    rounds, rest = divmod(rows, size)
    held = list(source()) if size < rows and size <= _MOST_HELD else None
    for repeat in range(rounds):
        yield from (marked(each, Mark(origin, repeat)) for each in held or source())
    if rest:
        chosen = set(rng_for(seed, "export").sample(range(size), rest))
        last = itertools.compress(held or source(), map(chosen.__contains__, range(size)))
        yield from (marked(each, Mark(origin, rounds)) for each in last)
