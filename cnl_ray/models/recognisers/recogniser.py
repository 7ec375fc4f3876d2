"""The recogniser: an encoder with composite labels, a head that finds spans, or both."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification

from cnl_ray.core import cnlc
from cnl_ray.core.metrics import f1, match_counts
from cnl_ray.core.questions import Lesson
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.voting import Ballot, Span, consistent, labelled, spans_of, vote
from cnl_ray.models import adapters, loading
from cnl_ray.models.batching import map_batches, pad, token_budget
from cnl_ray.models.library_types import AutoClass, Transformer, TransformerTokenizer
from cnl_ray.models.linears import speed_up_linears
from cnl_ray.models.recognisers import migration
from cnl_ray.models.recognisers.encoding import Encoding
from cnl_ray.models.recognisers.network import TAGGER_SUFFIX, Head, Logits, Network
from cnl_ray.models.recognisers.stored import SETTINGS_FILE, load_head, save_head
from cnl_ray.models.subwords import Subwords
from cnl_ray.models.training.task import IGNORED, Example, Task

NEGLIGIBLE = 0.02  # a span's probability
_LABELS_WEIGHT = 0.3  # beside a head


class Tagging(NamedTuple):
    labels: list[str]  # none where the recogniser has only a head
    certainties: list[float]  # each label's probability
    spans: list[Span] | None = None  # the head's

    def reading(self) -> list[Span]:
        """The labels and the head together."""
        if self.spans is None:
            outside = (i for i, label in enumerate(self.labels) if label == cnlc.OUTSIDE)
            suspected = [Span(1 - self.certainties[i], i, i + 1, ()) for i in outside]
            return spans_of(self.labels, self.certainties) + suspected
        if not self.labels:
            return self.spans
        composite = spans_of(self.labels, [1.0] * len(self.labels))
        return vote([(_LABELS_WEIGHT, composite), (1 - _LABELS_WEIGHT, self.spans)])


class Recogniser(Task):
    model: Network
    metric = "micro F1"
    migrate = staticmethod(migration.rename_weights)

    def __init__(
        self, encoder: Transformer, tokenizer: TransformerTokenizer, head: Head | None, crossing: bool = False
    ) -> None:
        """`crossing`: whether predicted spans may cross, as they do in the training data."""
        self.model, self.tokenizer, self.crossing = Network(encoder, head), tokenizer, crossing
        self.model.register_load_state_dict_pre_hook(lambda _, weights, *__: Recogniser.migrate(weights))
        self.labels: dict[int, str] = encoder.config.id2label if self.model.has_labels else {}
        self.encoding = Encoding(Subwords(tokenizer), loading.position_limit(encoder.config))

    @classmethod
    def load(cls, name: str, device: torch.device, as_voter: bool = False) -> Recogniser:
        """The members of a vote are made fast. Model M stays in float32, in which its evaluation scored it."""
        is_fast = as_voter or _kind_of(name) is AutoModelForTokenClassification
        loaded = cls.opened(name, device, loading.fastest_dtype(device) if is_fast else torch.float32)
        if is_fast and loaded.model.encoder.config.model_type in loading.BERTS:
            speed_up_linears(loaded.model.encoder.base_model, int8=False)  # int8 costs it recall
        return loaded

    @classmethod
    def opened(cls, name: str, device: torch.device, dtype: torch.dtype) -> Recogniser:
        """With plain layers, so that it can learn on."""
        encoder = loading.load_and_cast(_kind_of(name), name, device, dtype)
        head, crossing = load_head(name, encoder) if Path(name, SETTINGS_FILE).exists() else (None, False)
        return cls(encoder, loading.load_tokenizer(name), head, crossing)

    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None:
        adapters.save(self.model.encoder, self.tokenizer, _part_of(state, "encoder."), folder)
        if self.model.head:
            save_head(self.model.head, _part_of(state, "head."), self.crossing, folder)

    def fits(self, tokens: Sequence[str]) -> bool:
        return self.encoding.fits(tokens)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[Tagging]:
        """Of sentences that fit."""
        return self._tag([self.encoding.whole(Sentence(tuple(tokens))) for tokens in sentences], NEGLIGIBLE)

    def read(self, sentences: Sequence[Sequence[str]], least: float | None = NEGLIGIBLE) -> list[list[Span]]:
        """Of sentences of any length, with `least` as a head takes it. A span in two windows comes twice."""
        words = (map(self.encoding.shortened, tokens) if self.labels else tokens for tokens in sentences)
        windows = (self.encoding.windows(Sentence(tuple(own))) for own in words)
        parts = [(index, start, example) for index, own in enumerate(windows) for start, example in own]
        found: list[list[Span]] = [[] for _ in sentences]
        for (index, start, _), tagging in zip(parts, self._tag([part[2] for part in parts], least), strict=True):
            found[index] += [span.moved(start) for span in tagging.reading()]
        return found

    def predict(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        tokens = [sentence.tokens for sentence in sentences]
        found = map(Ballot().likely, self.read(tokens)) if self.labels else self.read(tokens, least=None)
        return [labelled(sentence, spans, self.crossing) for sentence, spans in zip(sentences, found, strict=True)]

    def example(self, sentence: Sentence) -> Example | None:
        """None where the sentence is too long for the model."""
        return self.encoding.whole(sentence) if self.fits(sentence.tokens) else None

    def input_embeddings(self) -> torch.nn.Module:
        return self.model.encoder.get_input_embeddings()

    def head_parameters(self) -> list[torch.nn.Parameter]:
        pretrained = set(map(id, self.model.encoder.base_model.parameters()))
        return [parameter for parameter in self.model.parameters() if id(parameter) not in pretrained]

    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        logits: Logits = model(self.encoding.batch(batch, device))
        sentences, loss = [example.sentence for example in batch], torch.zeros((), device=device)
        if logits.of_labels is not None:
            targets = pad(list(map(self._label_ids, sentences)), IGNORED, device)
            loss = cross_entropy(logits.of_labels.flatten(0, 1), targets.flatten(), reduction="sum")
        return loss + self.model.head.loss(logits.of_head, sentences) if self.model.head else loss

    def tally(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> np.ndarray:
        """By the head alone, where there is one."""
        taggings, truth = self._taggings(model, batch, device, None), [example.sentence for example in batch]
        found = (cnlc.decode(t.labels) if t.spans is None else consistent(t.spans, self.crossing) for t in taggings)
        predicted = [Sentence(each.tokens, entities) for each, entities in zip(truth, found, strict=True)]
        return np.asarray(match_counts(truth, predicted).sum(axis=0))

    def score(self, tally: np.ndarray) -> float:
        return float(f1(tally))

    def _label_ids(self, sentence: Sentence) -> list[int]:
        """A label that no source sentence has cannot be learnt."""
        ids = {label: index for index, label in self.labels.items()}
        unsure = sentence.unsure_words() if isinstance(sentence, Lesson) else ()
        return [IGNORED if i in unsure else ids.get(label, IGNORED) for i, label in enumerate(cnlc.encode(sentence))]

    def _tag(self, examples: Sequence[Example], least: float | None) -> list[Tagging]:
        model, device, lengths = self.model.eval(), self.model.encoder.device, list(map(self.length, examples))
        return map_batches(lambda b: self._taggings(model, b, device, least), examples, lengths, token_budget(device))

    def _taggings(
        self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device, least: float | None
    ) -> list[Tagging]:
        logits: Logits = model(self.encoding.batch(batch, device))
        lengths = [example.weight for example in batch]
        spans = self.model.head.spans(logits.of_head, lengths, least) if self.model.head else [None] * len(batch)
        if logits.of_labels is None:
            return [Tagging([], [], own) for own in spans]
        certainties, best = (part.tolist() for part in logits.of_labels.softmax(-1).max(-1))
        return [
            Tagging([self.labels[i] for i in best[row][:length]], certainties[row][:length], spans[row])
            for row, length in enumerate(lengths)
        ]


def _kind_of(name: str) -> AutoClass:
    saved_as = loading.pretrained(AutoConfig, name).architectures
    is_tagger = not Path(name, SETTINGS_FILE).exists() or saved_as[0].endswith(TAGGER_SUFFIX)
    return AutoModelForTokenClassification if is_tagger else AutoModel


def _part_of(state: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
