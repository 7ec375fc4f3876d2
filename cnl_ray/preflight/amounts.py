"""How much there is of the user's data, in the terms in which steps declare their work."""

from collections.abc import Iterable, Mapping
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING

from cnl_ray.config import Role, Settings
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.value import samples_for
from cnl_ray.engine.step import Amounts
from cnl_ray.inputs import Inputs

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described

_SAMPLE = 500  # sentences
_MANY = 100  # samples, so that rounding does not count


def amounts_of(inputs: Inputs, settings: Settings, models: Mapping[Role, "Described"]) -> Amounts:
    sample = list(islice((each for each in inputs.sentences("train") if not inputs.left_out(each)), _SAMPLE))
    types, most = inputs.profile.types, settings.selection.rare_boost
    return Amounts(
        flops_a_sentence(sample, models),
        inputs.train_sentences,
        inputs.profile.sources,
        sum(1 for _ in inputs.sentences("dev")),
        inputs.text_sentences,
        fmean(samples_for(each, _MANY, types, most) for each in sample) / _MANY,
        settings.data.shard_size,
    )


def flops_a_sentence(sentences: Iterable[Sentence], models: Mapping[Role, "Described"]) -> dict[Role, float]:
    """Of a forward pass through each model, in its own subwords."""
    texts = [" ".join(sentence.tokens) for sentence in islice(sentences, _SAMPLE)]
    return {
        role: 2 * model.multiplied * fmean(map(len, model.tokenizer(texts, verbose=False)["input_ids"]))
        for role, model in models.items()
    }
