"""Writes a sentence for each template."""

from collections.abc import Collection, Sequence

import torch
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from cnl_ray.config import GenerationSettings
from cnl_ray.core.template import GAP, Template
from cnl_ray.models.batching import map_batches, padded_inputs, token_budget
from cnl_ray.models.generators.bart_steps import MODEL_TYPES
from cnl_ray.models.generators.gap_sampler import Draft, GapSampler
from cnl_ray.models.generators.template_codec import TemplateCodec
from cnl_ray.models.loading import load_for_inference, load_tokenizer, position_limit

_ROOM_A_GAP = 12  # subwords
_SPARE_ROOM = 32


def source_budget(device: torch.device) -> int:
    """More than an encoder's: a decoder step has one token a row, and reads every weight for it."""
    return (3 if device.type == "cuda" else 4) * token_budget(device)


class Generator:
    def __init__(
        self, name: str, settings: GenerationSettings, language: str, words: Collection[str], device: torch.device
    ) -> None:
        self.model = load_for_inference(AutoModelForSeq2SeqLM, name, device)
        tokenizer = load_tokenizer(name)
        self.codec = TemplateCodec(tokenizer, self.model.config, language)
        self.device = device
        self._sample = self._sample_sentences
        if settings.decode == "gaps" and self.model.config.model_type in MODEL_TYPES:
            self._sample = GapSampler(self.model, tokenizer, self.codec, words, settings).sample
        # Replaced whole: bart-base ships beams and a ban on repeated n-grams, which forbids repeated tags.
        self.model.generation_config = GenerationConfig(
            do_sample=True,
            top_k=settings.top_k,
            temperature=settings.temperature,
            eos_token_id=self.codec.end,
            pad_token_id=self.codec.subwords.pad,
            decoder_start_token_id=self.codec.opening[0],
        )

    def fits(self, template: Template) -> bool:
        return len(self.codec.source(template)) + len(self.codec.opening) < position_limit(self.model.config)

    def draft(self, template: Template, seed: int) -> Draft:
        source = self.codec.source(template)
        longest = len(source) + _ROOM_A_GAP * template.count(GAP) + _SPARE_ROOM
        return Draft(source, self.codec.blocks(template), min(longest, position_limit(self.model.config)), seed)

    def generate(self, templates: Sequence[Template], seeds: Sequence[int]) -> list[list[int]]:
        """The output ids, for `codec.parse`."""
        drafts = list(map(self.draft, templates, seeds))
        return map_batches(self._sample, drafts, [len(draft.source) for draft in drafts], source_budget(self.device))

    def _sample_sentences(self, drafts: Sequence[Draft]) -> list[list[int]]:
        torch.manual_seed(drafts[0].seed)
        outputs = self.model.generate(
            **padded_inputs([draft.source for draft in drafts], self.codec.subwords.pad, self.device),
            decoder_input_ids=torch.tensor([self.codec.opening] * len(drafts), device=self.device),
            max_length=max(draft.longest for draft in drafts),
        )
        return list(outputs[:, len(self.codec.opening) :].tolist())
