"""Models of random weights in the shapes of a preset's, with one tokenizer that is learnt from the embedded example."""

import json
from collections.abc import Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from cnl_ray.config import Settings
from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Sentence
from cnl_ray.models import adapters
from cnl_ray.models.generators.generator_task import GeneratorTask
from cnl_ray.models.library_types import Transformer, TransformerTokenizer
from cnl_ray.models.loading import save_pretrained
from cnl_ray.models.recognisers.courses import new_tagger, recogniser_course
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.models.training.task import Task


class Shape(NamedTuple):
    kind: str  # a class of transformers
    width: int
    layers: int
    heads: int
    inner: int
    vocabulary: int
    key_heads: int = 0


SHAPES = {
    "distilbert/distilroberta-base": Shape("RobertaForMaskedLM", 768, 6, 12, 3072, 50_265),
    "FacebookAI/roberta-base": Shape("RobertaForMaskedLM", 768, 12, 12, 3072, 50_265),
    "FacebookAI/xlm-roberta-large": Shape("XLMRobertaForMaskedLM", 1024, 24, 16, 4096, 250_002),
    "sentence-transformers/all-MiniLM-L6-v2": Shape("BertModel", 384, 6, 12, 1536, 30_522),
    "sentence-transformers/all-MiniLM-L12-v2": Shape("BertModel", 384, 12, 12, 1536, 30_522),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Shape("BertModel", 384, 12, 12, 1536, 250_037),
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": Shape("XLMRobertaModel", 768, 12, 12, 3072, 250_002),
    "facebook/bart-base": Shape("BartForConditionalGeneration", 768, 6, 12, 3072, 50_265),
    "facebook/mbart-large-50": Shape("MBartForConditionalGeneration", 1024, 12, 16, 4096, 250_054),
    "HuggingFaceTB/SmolLM2-135M": Shape("LlamaForCausalLM", 576, 30, 9, 1536, 49_152, 3),
    "Qwen/Qwen2.5-1.5B": Shape("Qwen2ForCausalLM", 1536, 28, 12, 8960, 151_936, 2),
}
_SMALL = {"width": 128, "layers": 2, "heads": 4, "inner": 256, "vocabulary": 4000, "key_heads": 2}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


class StandIns:
    """Each is built in `folder` when it is first asked for."""

    def __init__(self, settings: Settings, folder: Path, true_size: bool) -> None:
        self.settings, self.folder, self.true_size = settings, folder, true_size
        lines = (resources.files("cnl_ray") / "example" / "train.jsonl").read_bytes().splitlines()
        self.sentences = [Sentence.from_row(json.loads(line)) for line in lines]
        self.labels = sorted({label for each in self.sentences for label in cnlc.encode(each)} - {cnlc.OUTSIDE})

    def pretrained(self, role: str) -> str:
        name = getattr(self.settings, role).model
        if not (folder := self.folder / name).exists():
            shape = SHAPES[name] if self.true_size else SHAPES[name]._replace(**_SMALL)  # type: ignore[arg-type]
            torch.manual_seed(0)
            model = _model(shape)
            save_pretrained(model, _tokenizer(self.sentences, shape.vocabulary), model.state_dict(), folder)
        return str(folder)

    def tagger_task(self) -> Recogniser:
        name = self.pretrained("tagger")
        torch.manual_seed(0)
        task = new_tagger(name, self.labels, self.sentences if self.settings.tagger.span_head else None)
        if self.settings.tagger.adapter_rank:
            adapters.attach(task.model.encoder, self.settings.tagger.adapter_rank)
        return task

    def generator_task(self) -> GeneratorTask:
        name = self.pretrained("generator")
        torch.manual_seed(0)
        return GeneratorTask(name, self.labels, "en", self.settings.generator)

    @cached_property
    def tagger(self) -> str:
        return self._saved(self.tagger_task(), "tagger")

    @cached_property
    def generator(self) -> str:
        return self._saved(self.generator_task(), "generator")

    @cached_property
    def voter(self) -> str:
        course = recogniser_course(self.pretrained("voter"), self.settings.voter, self.sentences, [], seed=0)
        return self._saved(course.task, "voter")

    def _saved(self, task: Task, name: str) -> str:
        task.save(task.model.state_dict(), self.folder / name)
        return str(self.folder / name)


def _model(shape: Shape) -> Transformer:
    kind = getattr(transformers, shape.kind)
    config: dict[str, float] = {"vocab_size": shape.vocabulary, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    if shape.kind.endswith("ConditionalGeneration"):
        sizes = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": shape.inner}
        config |= {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
        config |= {"d_model": shape.width, "dropout": 0.0, "decoder_start_token_id": 2}
    else:
        config |= {"hidden_size": shape.width, "intermediate_size": shape.inner}
        config |= {"num_hidden_layers": shape.layers, "num_attention_heads": shape.heads}
    if shape.kind.endswith("CausalLM"):
        config |= {"num_key_value_heads": shape.key_heads, "tie_word_embeddings": True}
    elif "d_model" not in config:
        config |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}  # devices draw differently
    return kind(kind.config_class(**config))


def _tokenizer(sentences: Sequence[Sentence], size: int) -> TransformerTokenizer:
    """Filled up with made-up words, so that whatever the model picks is text."""
    bpe, texts = ByteLevelBPETokenizer(), [" " + " ".join(sentence.tokens) for sentence in sentences]
    bpe.train_from_iterator(texts, size, min_frequency=1, special_tokens=_SPECIAL, show_progress=False)
    learnt = json.loads(bpe.to_str())["model"]
    vocabulary = learnt["vocab"] | {f"Ġw{i}": i for i in range(len(learnt["vocab"]), size)}
    return transformers.RobertaTokenizer(vocab=vocabulary, merges=list(map(tuple, learnt["merges"])))
