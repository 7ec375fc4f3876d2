"""The sentences, settings and training loop that the model tests share."""

import torch

from cnl_ray.config import OptimiserSettings, TrainingSettings
from cnl_ray.core import cnlc
from cnl_ray.models.generators.generator_task import GeneratorTask
from cnl_ray.models.loading import CPU, load_tokenizer
from cnl_ray.models.training.learner import Learner
from tests.tiny import example

GOLD = [sentence for sentence in example("train") if sentence.entities][:24]
NESTED = sorted((sentence for sentence in GOLD if sentence.nestings()), key=lambda s: len(s.tokens))[:4]
LABELS = sorted({label for sentence in GOLD for label in cnlc.encode(sentence)} - {cnlc.OUTSIDE})
WORDS = {token for sentence in GOLD for token in sentence.tokens}
UNKNOWN_WORDS = ["𠮷田", "<mask>", "\u200b", "</s>", "<B-PER>"]


def save_generator(model, folder, language="en"):
    task = GeneratorTask(str(model), LABELS, language)
    task.save(task.model.state_dict(), folder)
    return str(folder)


def sharpened(model):
    """Fresh weights are so small that attention is flat and context hardly matters, which would hide mistakes."""
    torch.manual_seed(0)
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.normal_(module.weight, std=0.2)
    return model.eval()


def save_sharpened(kind, model, folder):
    sharpened(kind.from_pretrained(model)).save_pretrained(folder)
    load_tokenizer(str(model)).save_pretrained(folder)
    return str(folder)


def train(task, batch, steps, accumulation=1, learning_rate=1e-2, precision="fp32"):
    """The loss at each step."""
    settings = OptimiserSettings(model="tiny", learning_rate=learning_rate)
    learner = Learner(task, settings, TrainingSettings(accumulation=accumulation, precision=precision), CPU)
    return [learner.step(batch, (step + 0.5) / steps, seed=0) for step in range(steps)]
