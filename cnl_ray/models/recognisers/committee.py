"""The tagger and any voters, which label a sentence together."""

from collections.abc import Callable, Sequence

import torch

from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Ballot, Span, labelled
from cnl_ray.models.recognisers.recogniser import Recogniser


class Committee:
    def __init__(self, tagger: str, voters: Sequence[str], device: torch.device, ballot: Ballot | None = None) -> None:
        self.tagger, self.ballot = Recogniser.load(tagger, device, as_voter=True), ballot or Ballot()
        self.voters = [self._beside_the_tagger(Recogniser.load(folder, device, as_voter=True)) for folder in voters]

    def _beside_the_tagger(self, voter: Recogniser) -> Recogniser:
        """Frozen embeddings, two thirds of XLM-R, are held once. Merged layers are not: apart, adapters cost time."""
        own, taggers = (member.input_embeddings() for member in (voter, self.tagger))
        if type(own) is type(taggers) is torch.nn.Embedding and torch.equal(own.weight, taggers.weight):
            own.weight = taggers.weight
        return voter

    def readings(self, sentences: Sequence[Sequence[str]]) -> list[tuple[list[Span], ...]]:
        """Of each sentence: the tagger's, then each voter's."""
        return list(zip(*(member.read(sentences) for member in (self.tagger, *self.voters)), strict=True))

    def read(self, sentences: Sequence[Sequence[str]]) -> list[list[Span]]:
        return list(map(self.ballot.tally, self.readings(sentences)))

    def predict(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        found = self.read([sentence.tokens for sentence in sentences])
        return [labelled(each, self.ballot.likely(spans)) for each, spans in zip(sentences, found, strict=True)]


def load_predictor(
    members: Sequence[str], ballot: Ballot | None, device: torch.device
) -> Callable[[Sequence[Sentence]], list[Sentence]]:
    """With a ballot, of a tagger and its voters; else of one recogniser. Threads may load and predict at once."""
    first, *voters = members
    return (Committee(first, voters, device, ballot) if ballot else Recogniser.load(first, device)).predict
