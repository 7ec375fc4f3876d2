"""The sentences that the user's answers are about."""

from itertools import groupby

from cnl_ray.config import Settings
from cnl_ray.core.answers import Answer
from cnl_ray.engine.step import Amounts, Source, Work
from cnl_ray.inputs import Inputs
from cnl_ray.run import shards
from cnl_ray.run.shards import Row

STRATEGY = "answered"


class Answered(Source[Inputs]):
    inputs = ("answers",)

    def configure(self, settings: Settings) -> None:
        self.count, self.shard_size = settings.answers.count, settings.data.shard_size

    def work(self, rows: float, amounts: Amounts) -> Work:
        return Work(self.count)

    def __call__(self, inputs: Inputs) -> int:
        rows = [
            {"id": f"silver-{STRATEGY}-{number}", "source_id": f"{STRATEGY}-{number}", "strategy": STRATEGY}
            | {"tokens": list(tokens), "entities": [], "answers": [answer._asdict() for answer in own]}
            for number, (tokens, own) in enumerate(groupby(inputs.answers, lambda answer: answer.tokens), 1)
        ]
        size = shards.shard_size(len(rows), self.shard_size)
        return shards.write_split(rows, shards.ANSWERED, self.folder, "train", size)


def answers_in(row: Row) -> list[Answer]:
    return [Answer(tuple(row["tokens"]), **own) for own in row.get("answers") or ()]
