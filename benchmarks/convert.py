"""Peak memory of `cnl-ray convert` on a small and a large corpus: JSON lines to another format, and back.

python benchmarks/convert.py [--sentences 1000000] [--through bio]
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from filecmp import cmp
from pathlib import Path

from cnl_ray import formats
from cnl_ray.core.sentence import Entity, Sentence


def corpus(count: int) -> Iterator[Sentence]:
    """Twelve tokens and two nested entities each. The words keep changing, so that no cache can hide a leak."""
    chance = random.Random(0)
    for _ in range(count):
        start = chance.randrange(9)
        tokens = tuple(f"w{chance.getrandbits(20)}" for _ in range(12))
        yield Sentence(tokens, (Entity(start, start + 3, "ORG"), Entity(start + 2, start + 3, "LOC")))


def convert(source: Path, target: Path, format: str) -> resource.struct_rusage:
    command = [sys.executable, "-m", "cnl_ray", "convert", str(source), str(target), "--to", format]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=1_000_000)
    parser.add_argument(
        "--through", choices=["bio", "iob1", "bioes", "germeval", "three-line", "gliner"], default="bio"
    )
    arguments = parser.parse_args()
    print("| Sentences | Conversion | Input MB | Peak MB | CPU seconds |\n|---|---|---|---|---|")
    for count in (arguments.sentences // 100, arguments.sentences):
        with tempfile.TemporaryDirectory() as folder:
            first, middle, last = (Path(folder, name) for name in ("first", "middle", "last"))
            formats.write(corpus(count), str(first), "jsonl")
            for source, target, format in ((first, middle, arguments.through), (middle, last, "jsonl")):
                usage = convert(source, target, format)
                peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
                size, seconds = source.stat().st_size / 1e6, usage.ru_utime + usage.ru_stime
                print(f"| {count:,} | to `{format}` | {size:.0f} | {peak:.0f} | {seconds:.1f} |", flush=True)
            if not cmp(first, last, shallow=False):
                sys.exit("the corpus changed on its way there and back")


if __name__ == "__main__":
    main()
