"""Tiny models of random weights in real architectures, and the settings that run a whole job on them."""

import io
import json
import shutil
from importlib import resources
from pathlib import Path

import sentencepiece
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from cnl_ray.core.sentence import Sentence

EXAMPLE = Path(str(resources.files("cnl_ray") / "example"))
ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
SEQ2SEQ = {"d_model": 48, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
HEADS = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}


def example(split):
    lines = (EXAMPLE / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Sentence.from_row(json.loads(line)) for line in lines]


def write_corpus(path, sentences):
    path.write_text("".join(json.dumps(sentence.to_row()) + "\n" for sentence in sentences))
    return path


def build_models(folder, texts=None, vocabulary=2000):
    """Saves `roberta`, `still_roberta` (no dropout), `bart`, `xlmr` and `mbart` under the folder."""
    texts = texts or [" " + " ".join(s.tokens) for split in ("train", "dev", "test") for s in example(split)]
    torch.manual_seed(0)
    bpe = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train_from_iterator(texts, vocabulary, min_frequency=1, special_tokens=special, show_progress=False)
    learnt = json.loads(bpe.to_str())["model"]
    byte_level = transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=[tuple(m) for m in learnt["merges"]])

    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=proto, vocab_size=700, hard_vocab_limit=False, minloglevel=2
    )
    learnt = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    pieces = [(learnt.id_to_piece(i), learnt.get_score(i)) for i in range(len(learnt))]
    xlmr = transformers.XLMRobertaTokenizer(vocab=[*((s, 0.0) for s in special[:4]), *pieces[3:], ("<mask>", 0.0)])
    mbart = transformers.MBart50Tokenizer(vocab=pieces)

    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    seq2seq = SEQ2SEQ | HEADS | {"max_position_embeddings": 256, "decoder_start_token_id": 2}
    for name, kind, tokenizer, options in [
        ("roberta", transformers.RobertaForMaskedLM, byte_level, ENCODER),
        ("still_roberta", transformers.RobertaForMaskedLM, byte_level, ENCODER | still),
        ("xlmr", transformers.XLMRobertaForMaskedLM, xlmr, ENCODER),
        ("bart", transformers.BartForConditionalGeneration, byte_level, seq2seq),
        ("mbart", transformers.MBartForConditionalGeneration, mbart, seq2seq | {"scale_embedding": True}),
    ]:
        kind(kind.config_class(vocab_size=len(tokenizer), **options)).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def build_writer(folder, tokenizer_folder):
    """A Llama that has read the example, just enough to end its sentences."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **ENCODER))
    text = "".join(" " + " ".join(s.tokens) for s in example("train"))
    ids = torch.tensor(tokenizer(text, add_special_tokens=False)["input_ids"]).unfold(0, 64, 8)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-2)
    for _ in range(80):
        batch = ids[torch.randint(len(ids), (4,))]
        model(batch, labels=batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def build_instructed(writer, folder):
    """The writer with a chat template."""
    shutil.copytree(writer, folder)
    turns = "{% for m in messages %}<s>{{ m['role'] }}: {{ m['content'] }}</s>{% endfor %}"
    (folder / "chat_template.jinja").write_text(turns + "{% if add_generation_prompt %}<s>assistant: {% endif %}")
    return folder


def tiny_settings(models, **changes):
    """Dotted settings; in `changes`, `section__name` stands for `section.name`, and None for the default."""
    settings = {
        "preset": "quick",
        "resources.actors": 1,  # an actor takes longer to start than to do all the work
        "language": "en",
        "data.train": str(EXAMPLE / "train.jsonl"),
        "data.dev": str(EXAMPLE / "dev.jsonl"),
        "data.test": str(EXAMPLE / "test.jsonl"),
        "training.precision": "fp32",  # alike on every CPU
        "tagger.model": str(models / "roberta"),
        "tagger.epochs": 6,
        "tagger.learning_rate": 1e-2,
        "tagger.freeze_embeddings": False,
        "generator.model": str(models / "bart"),
        "generator.epochs": 6,
        "generator.learning_rate": 5e-3,
        "generator.freeze_embeddings": False,
        "generator.frozen_layers": 0.0,
        "generation.plain": 3,
        "generation.fused": 3,
        "retrieval.model": str(models / "roberta"),
        "scorer.model": str(models / "roberta"),
        "evaluation.model": str(models / "roberta"),
        "evaluation.learning_rate": 1e-2,
        "evaluation.head_learning_rate": 1e-2,
        "evaluation.freeze_embeddings": False,
        "evaluation.steps": 150,
    } | {key.replace("__", "."): value for key, value in changes.items()}
    return {key: value for key, value in settings.items() if value is not None}


def tiny_recipe(models, writer_model):
    """The changes to `tiny_settings` that run the recipe of `cpu`, with mentions."""
    return {
        "preset": "cpu",
        "tagger__epochs": 12,
        "tagger__head_learning_rate": 1e-2,
        "voter__model": str(models / "roberta"),
        "voter__count": 1,  # trains beside the tagger even on two cores
        "voter__steps": 150,
        "voter__learning_rate": 1e-2,
        "voter__freeze_embeddings": False,
        "writer__model": writer_model,
        "writer__samples": 2,
        "generation__plain": 1,
        "generation__fused": 1,
        "mentions__samples": 1,
        "harvest__sentences": 30,
        "selection__max_doubt": 0.5,
    }


def as_arguments(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]
