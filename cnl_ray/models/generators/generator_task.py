"""Fine-tuning the generator to turn a template into its labelled sentence."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import AddedToken
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModelForSeq2SeqLM

from cnl_ray.config import OptimiserSettings
from cnl_ray.core import cnlc, markup
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import Template, labelled_words
from cnl_ray.models import adapters
from cnl_ray.models.batching import pad, padded_inputs
from cnl_ray.models.generators.tag_rows import TagRows
from cnl_ray.models.generators.template_codec import TemplateCodec, tag_ids
from cnl_ray.models.library_types import Transformer
from cnl_ray.models.loading import load_for_training, load_tokenizer, position_limit
from cnl_ray.models.training.task import IGNORED, Example, Task

_MIXED_WORDS = 64
_OWN_WEIGHT = 1.2
_LOSS_PARTS = 8  # at once, the logits' copies in float32 take more memory than the model
_TYPE_WORDS = {
    "PER": "person",
    "ORG": "organization",
    "LOC": "location",
    "GPE": "country",
    "FAC": "facility",
    "VEH": "vehicle",
    "WEA": "weapon",
    "MISC": "other",
}


def label_words(label: str) -> list[str]:
    """Plain words that describe a label; a new tag starts from their embeddings."""
    words = []
    for begins, name in cnlc.levels(label):
        words += ["begin" if begins else "inside", *re.findall(r"[^\W_]+", _TYPE_WORDS.get(name, name))]
    return words


def _first_embedding(table: torch.Tensor, words: list[int], label: str) -> torch.Tensor:
    """The mean of the label's words, plus a direction of its own.

    From its words alone, a tag is so like them and like other tags that the generator writes "begin" for it.
    """
    centre = table.mean(0)
    others = rng_for(label).choices(range(len(table)), k=_MIXED_WORDS)
    meaning, own = (normalize(table[rows].mean(0) - centre, dim=0) for rows in (words, others))
    return centre + normalize(meaning + _OWN_WEIGHT * own, dim=0) * _length(table[words], centre)


def _length(rows: torch.Tensor, centre: torch.Tensor) -> torch.Tensor:
    """A mean is shorter than its parts, and a short tag could never outscore them."""
    stretched = rows.mean(0) * rows.norm(dim=1).mean() / rows.mean(0).norm()
    return _OWN_WEIGHT * (stretched - centre).norm()


class GeneratorTask(Task):
    model: Transformer
    metric = "log-likelihood a token"

    def __init__(
        self, name: str, entity_labels: Sequence[str], language: str, settings: OptimiserSettings | None = None
    ) -> None:
        """Without settings, it gets no adapters. The caller seeds torch."""
        self.tokenizer = load_tokenizer(name)
        self.model = load_for_training(AutoModelForSeq2SeqLM, name)
        new = sorted(set(entity_labels) - tag_ids(self.tokenizer).keys())
        tags = [AddedToken(markup.tag(label), special=True, normalized=False) for label in new]
        self.tokenizer.add_tokens(tags, special_tokens=True)
        self.codec = TemplateCodec(self.tokenizer, self.model.config, language)
        if len(self.tokenizer) > self.model.get_input_embeddings().num_embeddings:
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        with torch.no_grad():
            for table in (self.model.get_input_embeddings().weight, self.model.get_output_embeddings().weight):
                ordinary = table[: self.tokenizer.vocab_size].clone()
                for label in new:
                    words = [i for word in label_words(label) for i in self.codec.subwords.of_word(word)]
                    table[self.codec.tags[label]] = _first_embedding(ordinary, words, label)
        self._tag_rows = None
        if settings and settings.adapter_rank:
            adapters.attach(self.model, settings.adapter_rank)
            if not settings.freeze_embeddings:
                self._tag_rows = TagRows(self.model, sorted(self.codec.tags.values()))

    def example(self, sentence: Sentence, template: Template) -> Example | None:
        """None where the sentence is too long for the model, or is of dev and has a label that training lacks."""
        if not self.codec.knows(template):
            return None
        source, target = self.codec.source(template), self.codec.target(labelled_words(sentence))
        if max(len(source), len(target)) > position_limit(self.model.config):
            return None
        return Example(source, target, len(target) - len(self.codec.opening), sentence)

    def input_embeddings(self) -> torch.nn.Module:
        return self.model.get_input_embeddings()

    def length(self, example: Example) -> int:
        return len(example.ids) + len(example.targets)

    def loss(self, model: torch.nn.Module, batch: Sequence[Example], device: torch.device) -> torch.Tensor:
        padding, forced = self.codec.subwords.pad, len(self.codec.opening)
        logits = model(
            **padded_inputs([example.ids for example in batch], padding, device),
            decoder_input_ids=pad([example.targets[:-1] for example in batch], padding, device),
            use_cache=False,
        ).logits
        targets = pad([[IGNORED] * (forced - 1) + example.targets[forced:] for example in batch], IGNORED, device)
        parts = zip(logits.flatten(0, 1).chunk(_LOSS_PARTS), targets.flatten().chunk(_LOSS_PARTS), strict=True)
        return torch.stack([cross_entropy(own.float(), true, reduction="sum") for own, true in parts]).sum()

    def save(self, state: dict[str, torch.Tensor], folder: Path) -> None:
        state = self._tag_rows.merged(state) if self._tag_rows else state
        state = state if adapters.is_adapted(self.model) else adapters.halved(state)  # merging halves it too
        adapters.save(self.model, self.tokenizer, state, folder)
