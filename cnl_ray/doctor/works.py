"""Each model's work in the job, made ready on one device."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import Template, draw_template
from cnl_ray.doctor.stand_ins import StandIns
from cnl_ray.models.generators.bart_steps import BartSteps
from cnl_ray.models.generators.generator import Generator
from cnl_ray.models.generators.writer import Writer
from cnl_ray.models.recognisers.attention import AttentionReader
from cnl_ray.models.recognisers.committee import Committee
from cnl_ray.models.retrieval.embedder import Embedder
from cnl_ray.models.scorer import Scorer
from cnl_ray.models.training.learner import Learner
from cnl_ray.models.training.task import Example, Task

_PROBED = 4  # sentences
_PROBED_STEPS = 3
_WRITTEN_WORDS = 25
_PLAIN = TrainingSettings(zero_stage=2)

Result = TypeVar("Result")
Numbers = Iterable[np.ndarray | Sequence[float]]  # arrays that every device must agree on
MakeLearner = Callable[[Task, OptimiserSettings, TrainingSettings, torch.device], Learner]


class Ready(NamedTuple):
    probe: Callable[[], Numbers]
    run: Callable[[Sequence[Sentence]], object]


def train_tagger(models: StandIns, device: torch.device, make: MakeLearner = Learner) -> Ready:
    task = models.tagger_task()
    return _training(make(task, models.settings.tagger, _PLAIN, device), task.example, models)


def train_generator(models: StandIns, device: torch.device) -> Ready:
    task = models.generator_task()
    learner = Learner(task, models.settings.generator, _PLAIN, device)
    return _training(learner, lambda sentence: task.example(sentence, _template(sentence)), models)


def _training(learner: Learner, example: Callable[[Sentence], Example | None], models: StandIns) -> Ready:
    for module in learner.task.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0  # devices draw differently

    def examples(sentences: Sequence[Sentence]) -> list[Example]:
        return list(filter(None, map(example, sentences)))

    size, few = learner.settings.batch_size, examples(models.sentences[:_PROBED])

    def probe() -> list[list[float]]:
        """The loss must fall alike, which the gradients and the optimiser have a part in."""
        losses = [learner.step(few, 0.5, 0) for _ in range(_PROBED_STEPS)]
        learner.score(few)
        return [losses]

    def run(sentences: Sequence[Sentence]) -> None:
        for start in range(0, len(sentences), size):
            learner.step(examples(sentences[start : start + size]), 0.5, 0)

    return Ready(probe, run)


def keywords(models: StandIns, device: torch.device) -> Ready:
    read = _on_tokens(AttentionReader(models.tagger, models.settings.keywords.layers, device).read)
    return Ready(lambda: read(models.sentences[:_PROBED]), read)


def embed(models: StandIns, device: torch.device) -> Ready:
    vectors = _on_tokens(Embedder(models.pretrained("retrieval"), device).embed)
    return Ready(lambda: vectors(models.sentences[:_PROBED]), vectors)


def generate(models: StandIns, device: torch.device) -> Ready:
    """Random weights seldom end a sentence, so each takes all its room."""
    words = {token for sentence in models.sentences for token in sentence.tokens}
    generator = Generator(models.generator, models.settings.generation, "en", words, device)

    @torch.inference_mode()
    def probe() -> list[np.ndarray]:
        sources = [tuple(generator.codec.source(_template(sentence))) for sentence in models.sentences[:_PROBED]]
        steps = BartSteps(generator.model, sources, 8)
        return [_numbers(steps.step([source[part] for source in sources])) for part in (slice(3), slice(3, 4))]

    return Ready(probe, lambda sentences: generator.generate(list(map(_template, sentences)), range(len(sentences))))


def write(models: StandIns, device: torch.device) -> Ready:
    def end_of(text: str) -> int | None:
        return len(text) if text.count(" ") >= _WRITTEN_WORDS else None

    writer = Writer(models.pretrained("writer"), models.settings.writer, end_of, device)

    @torch.inference_mode()
    def probe() -> list[np.ndarray]:
        prompts = [writer.prompt_ids(sentence.tokens) for sentence in models.sentences[:_PROBED]]
        first = _numbers(writer.first_logits(prompts))
        return [first, _numbers(writer.steps.step(torch.tensor([ids[0] for ids in prompts], device=device)))]

    return Ready(probe, lambda sentences: writer.write([each.tokens for each in sentences], range(len(sentences))))


def label(models: StandIns, device: torch.device) -> Ready:
    committee = Committee(models.tagger, [models.voter] * models.settings.voter.count, device)

    def probe() -> Numbers:
        few = [sentence.tokens for sentence in models.sentences[:_PROBED]]
        certainties = [tagging.certainties for tagging in committee.tagger.tag(few)]
        spans = (spans for voter in committee.voters for spans in voter.read(few, least=0.0))
        return [np.concatenate(certainties), *([span[0] for span in each] for each in spans)]

    return Ready(probe, _on_tokens(committee.read))


def score(models: StandIns, device: torch.device) -> Ready:
    options = models.settings.scorer
    pll = _on_tokens(Scorer(models.pretrained("scorer"), options.stride, device, options.int8).score)
    return Ready(lambda: [pll(models.sentences[: 2 * _PROBED])], pll)


WORKS: dict[str, Callable[[StandIns, torch.device], Ready]] = {
    work.__name__.replace("_", " "): work
    for work in (train_tagger, train_generator, keywords, embed, generate, write, label, score)
}


def _on_tokens(function: Callable[[Sequence[Sequence[str]]], Result]) -> Callable[[Sequence[Sentence]], Result]:
    return lambda sentences: function([sentence.tokens for sentence in sentences])


def _template(sentence: Sentence) -> Template:
    return draw_template(sentence, (), 0.0, rng_for())


def _numbers(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy()
