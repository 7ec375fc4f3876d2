"""The tagger's heads and any voters, which label a sentence together."""

from collections.abc import Sequence

import torch

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Ballot, Span, labelled, spans_of, vote
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import BERTS, fastest_dtype, position_limit
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.taggers.span_head import NEGLIGIBLE
from cnl_ray.models.taggers.tagger import Tagger, Tagging
from cnl_ray.models.taggers.windows import windows

_COMPOSITE_WEIGHT = 0.3  # within the tagger, beside its span head
_BYTES_A_CHARACTER = 4


class Committee:
    def __init__(self, tagger: str, voters: Sequence[str], device: torch.device, ballot: Ballot | None = None) -> None:
        self.tagger, self.device, self.ballot = Tagger(tagger, device), device, ballot or Ballot()
        self.voters = [Recogniser.load(folder, fastest_dtype(device)) for folder in voters]
        for voter in self.voters:
            if voter.model.to(device).encoder.config.model_type in BERTS:
                speed_up_linears(voter.model.encoder, int8=False)

    def readings(self, sentences: Sequence[Sequence[str]]) -> list[tuple[list[Span], ...]]:
        """Of each sentence: the tagger's, then each voter's."""
        plain = [Sentence(tuple(tokens)) for tokens in sentences]
        others = (voter.spans(plain, self.device, NEGLIGIBLE) for voter in self.voters)
        return list(zip(self._taggers(sentences), *others, strict=True))

    def read(self, sentences: Sequence[Sequence[str]]) -> list[list[Span]]:
        return list(map(self.ballot.tally, self.readings(sentences)))

    def predict(self, sentences: Sequence[Sentence], _device: torch.device) -> list[Sentence]:
        found = self.read([sentence.tokens for sentence in sentences])
        return [labelled(each, self.ballot.likely(spans)) for each, spans in zip(sentences, found, strict=True)]

    def _taggers(self, sentences: Sequence[Sequence[str]]) -> list[list[Span]]:
        subwords = self.tagger.subwords
        room, parts = position_limit(self.tagger.config) - len(subwords.prefix + subwords.suffix), []
        for index, tokens in enumerate(sentences):
            words = [w if len(subwords.of_word(w)) <= room else w[: room // _BYTES_A_CHARACTER - 1] for w in tokens]
            cuts = windows([min(room, len(subwords.of_word(word))) for word in words], room)
            parts += [(index, start, words[start:end]) for start, end in cuts if end]
        found: list[list[Span]] = [[] for _ in sentences]
        for (index, offset, _), tagging in zip(parts, self.tagger.tag([words for *_, words in parts]), strict=True):
            found[index] += [span.moved(offset) for span in both_heads(tagging)]
        return found


def both_heads(tagging: Tagging) -> list[Span]:
    if tagging.spans is None:
        outside = (i for i, label in enumerate(tagging.labels) if label == cnlc.OUTSIDE)
        suspected = [Span(1 - tagging.certainties[i], i, i + 1, ()) for i in outside]
        return spans_of(tagging.labels, tagging.certainties) + suspected
    composite = spans_of(tagging.labels, [1.0] * len(tagging.labels))
    return vote([(_COMPOSITE_WEIGHT, composite), (1 - _COMPOSITE_WEIGHT, tagging.spans)])
