"""The tagger's heads and any voters, which label a sentence together."""

from collections.abc import Sequence

import torch

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Span, spans_of, vote
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.loading import BERTS, fastest_dtype
from cnl_ray.models.taggers.recogniser import Recogniser
from cnl_ray.models.taggers.span_head import NEGLIGIBLE
from cnl_ray.models.taggers.tagger import Tagger, Tagging

_COMPOSITE_WEIGHT = 0.3  # within the tagger, beside its span head


class Committee:
    """The tagger has one half of the vote, and the voters share the other."""

    def __init__(self, tagger: str, voters: Sequence[str], device: torch.device) -> None:
        self.tagger, self.device = Tagger(tagger, device), device
        self.voters = [Recogniser.load(folder) for folder in voters]
        self.weights = [1.0, *(1 / len(voters) for _ in voters)]
        for voter in self.voters:
            if voter.model.to(device, fastest_dtype(device)).encoder.config.model_type in BERTS:
                speed_up_linears(voter.model.encoder, int8=False)

    def read(self, sentences: Sequence[Sequence[str]]) -> list[list[Span]]:
        own = [both_heads(tagging) for tagging in self.tagger.tag(sentences)]
        plain = [Sentence(tuple(tokens)) for tokens in sentences]
        others = [voter.spans(plain, self.device, NEGLIGIBLE) for voter in self.voters]
        return [vote(zip(self.weights, readings, strict=True)) for readings in zip(own, *others, strict=True)]


def both_heads(tagging: Tagging) -> list[Span]:
    if tagging.spans is None:
        outside = (i for i, label in enumerate(tagging.labels) if label == cnlc.OUTSIDE)
        suspected = [Span(1 - tagging.certainties[i], i, i + 1, ()) for i in outside]
        return spans_of(tagging.labels, tagging.certainties) + suspected
    composite = spans_of(tagging.labels, [1.0] * len(tagging.labels))
    return vote([(_COMPOSITE_WEIGHT, composite), (1 - _COMPOSITE_WEIGHT, tagging.spans)])
