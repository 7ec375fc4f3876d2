"""Untrained recognisers, and what voters and model M learn from."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from transformers import AutoModel, AutoModelForTokenClassification

from cnl_ray.config import RecogniserSettings
from cnl_ray.core import cnlc
from cnl_ray.core.questions import Lesson
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.models import adapters
from cnl_ray.models.loading import CPU, load_for_training, load_tokenizer
from cnl_ray.models.recognisers.network import Classes
from cnl_ray.models.recognisers.prompt_head import PromptHead
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.recognisers.span_head import SpanHead
from cnl_ray.models.training.batches import mixed_batches
from cnl_ray.models.training.loop import Course

_FEW_SHOT, _LEAST_BOUND = 1000, 0.4  # below that many sentences, PromptNER keeps bounds however unsure
_PROMPTS_ALONE = 0.1  # the share of the training in which the encoder waits
_FASTEST_PROMPTS = 0.128  # the highest learning rate that they bear, times their width


def new_tagger(
    name: str, entity_labels: Sequence[str], gold_for_span_head: Iterable[Sentence] | None, adapter_rank: int = 0
) -> Recogniser:
    """With gold, a span head learns beside the composite labels. The caller seeds torch."""
    labels = dict(enumerate([cnlc.OUTSIDE, *entity_labels]))
    names = {"id2label": labels, "label2id": {label: index for index, label in labels.items()}}
    encoder = load_for_training(AutoModelForTokenClassification, name, ignore_mismatched_sizes=True, **names)
    head = None if gold_for_span_head is None else SpanHead(encoder.config.hidden_size, _classes(gold_for_span_head))
    if adapter_rank:
        adapters.attach(encoder, adapter_rank)
    return Recogniser(encoder, load_tokenizer(name), head)


def recogniser_course(
    name: str,
    settings: RecogniserSettings,
    gold: Sequence[Sentence],
    extra: Sequence[Sentence],
    seed: int,
    architecture: str = "span",
) -> Course[Recogniser]:
    """Each batch is half gold and half `extra`; with no extra, all gold. The last step's weights are kept."""
    torch.manual_seed(seed_for(seed, "recogniser"))
    encoder, classes = load_for_training(AutoModel, name), _classes([*gold, *extra])
    width, has_prompts = encoder.config.hidden_size, architecture == PromptHead.architecture
    least_bound = _LEAST_BOUND * (len(gold) >= _FEW_SHOT)
    head = PromptHead(width, classes, least_bound) if has_prompts else SpanHead(width, classes)
    if settings.adapter_rank:
        adapters.attach(encoder, settings.adapter_rank)
    recogniser = Recogniser(encoder, load_tokenizer(name), head, crossing=any(each.crosses for each in gold))
    if has_prompts:
        recogniser.body_from = _PROMPTS_ALONE
        rate = min(settings.head_learning_rate or settings.learning_rate, _FASTEST_PROMPTS / width)
        settings = settings.model_copy(update={"head_learning_rate": rate})
    halves = [[part for s in side for _, part in recogniser.encoding.windows(s)] for side in (gold, extra or gold)]
    batches = list(itertools.islice(mixed_batches(halves, settings.batch_size, seed), settings.steps_for(len(gold))))
    return Course(recogniser, settings, lambda _: batches, seed)


def further_course(
    folder: str, settings: RecogniserSettings, gold: Sequence[Sentence], lessons: Sequence[Lesson], seed: int
) -> Course[Recogniser]:
    """A trained recogniser learns on, from batches that are half gold and half lessons."""
    recogniser = Recogniser.opened(folder, CPU, torch.float32)
    torch.manual_seed(seed_for(seed, "further"))
    if settings.adapter_rank:
        adapters.attach(recogniser.model.encoder, settings.adapter_rank)
    own = [part for sentence in gold for _, part in recogniser.encoding.windows(sentence)]
    halves = [own, list(filter(None, map(recogniser.example, lessons))) or own]
    batches = list(itertools.islice(mixed_batches(halves, settings.batch_size, seed), settings.steps_for(len(gold))))
    return Course(recogniser, settings, lambda _: batches, seed)


def _classes(sentences: Iterable[Sentence]) -> Classes:
    return [(), *sorted({types for sentence in sentences for types in sentence.types_by_span().values()})]
