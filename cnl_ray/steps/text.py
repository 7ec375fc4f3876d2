"""The user's unlabelled text, as candidates that have no labels yet."""

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.engine.work import Source
from cnl_ray.inputs import Inputs
from cnl_ray.store import shards
from cnl_ray.store.shards import Row


class Text(Source):
    inputs = ("text",)

    def __call__(self, inputs: Inputs) -> int:
        splitter, size = Splitter.learn(inputs.profile.words), inputs.data.shard_size

        def row(position: int, sentence: Sentence) -> Row:
            tokens, spaces = list(sentence.tokens), sentence.spaces
            if spaces and (splitter.longest_unspaced or not all(spaces[:-1])):  # running text: split like gold
                tokens = splitter.split(
                    "".join(token + " " * space for token, space in zip(tokens, spaces, strict=True))
                )
            return {
                "id": f"silver-text-{position}",
                "tokens": tokens,
                "entities": [],
                "source_id": sentence.id or f"text-{position}",
                "strategy": "unlabelled",
                "reason": "too_long" if len(tokens) > inputs.data.max_words else None,
            }

        rows = (row(position, sentence) for position, sentence in enumerate(inputs.text(), 1))
        size = shards.shard_size(inputs.text_sentences, size)
        return shards.write_split(rows, shards.DRAFTS, self.folder, "train", size)
