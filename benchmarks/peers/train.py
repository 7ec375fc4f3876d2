"""Fine-tuning the generator, which is most of the job's training, in subwords of source and target a second.

Ours is the job's step on its `DeepSpeedLearner` at one worker. The peer is transformers' `Trainer` with the
same weights, the very same batches, the same precision and frozen embeddings, fused AdamW and gradient clipping.
Its set-up and its first step are left out of every round.
"""

import os
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.distributed
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from cnl_ray.engine.resources import Workers, zero_stage
from cnl_ray.models.batching import pad, padded_inputs
from cnl_ray.models.loading import training_dtype
from cnl_ray.models.training.learner import GRADIENT_CLIP
from cnl_ray.models.training.task import IGNORED, Example
from peers.bench import Bench
from peers.contest import Side, Work, clock, contest, result

_STEPS = 4
_MOST_SENTENCES = 2000
_TOLERANCE = 1e-3


class _Learner(Side):
    def __init__(self, bench: Bench) -> None:
        job = replace(bench.job, models={**bench.job.models, "generator": bench.job.fine_tuned("generator")})
        settings = job.settings.changed({"generator.trained": False, "generator.max_sentences": _MOST_SENTENCES})
        course, _ = replace(job, settings=settings).work("generator").course()
        self.task, self.settings, self.device, epoch = course.task, course.settings, bench.device, course.batches(0)
        epoch.sort(key=lambda batch: sum(map(self.task.length, batch)))
        steps = bench.size(_STEPS)
        self.warm_up = epoch[0]
        self.batches = [epoch[int((step + 0.5) * len(epoch) / steps)] for step in range(steps)]  # short to long
        self.task.model.to(self.device).eval()
        self.facts: dict[str, Any] = {}

    def count_trained(self) -> int:
        return sum(getattr(p, "ds_numel", p.numel()) for p in self.task.model.parameters() if p.requires_grad)

    def work(self, seconds: float) -> Work:
        examples = [example for batch in self.batches for example in batch]
        return Work(len(examples), sum(map(self.task.length, examples)), self.facts, seconds)


class Ours(_Learner):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        with torch.no_grad():
            loss = float(self.task.loss(self.task.model, self.warm_up, self.device))
        os.environ.update(DS_ACCELERATOR=self.device.type, RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        from cnl_ray.models.training.deepspeed_learner import DeepSpeedLearner

        on_gpu = self.device.type == "cuda"
        backend, store = "nccl" if on_gpu else "gloo", (bench.scratch / "process-group").as_uri()
        torch.distributed.init_process_group(backend, init_method=store, rank=0, world_size=1)
        stage = zero_stage(bench.job.settings.training, Workers(1, bench.threads, on_gpu))
        training = bench.job.settings.training.model_copy(update={"zero_stage": stage, "accumulation": 1})
        self.learner = DeepSpeedLearner(self.task, self.settings, training, self.device)
        self.facts = {
            "engine": f"DeepSpeedLearner, ZeRO {stage}, one {backend} worker",
            "first_loss": loss / sum(example.weight for example in self.warm_up),
            "trained_parameters": self.count_trained(),
        }
        self._step(self.warm_up)

    def _step(self, batch: list[Example]) -> None:
        self.learner.step(batch, progress=0.5, seed=0)

    def run(self) -> Work:
        started = clock()
        for batch in self.batches:
            self._step(batch)
        return self.work(clock() - started)


class _Stopwatch(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_arguments: Any, **_options: Any) -> None:
        self.ends.append(clock())


class Peer(_Learner):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.folder, model = bench.scratch / "trainer", self.task.model
        model.get_input_embeddings().requires_grad_(not self.settings.freeze_embeddings)
        with torch.no_grad():
            inputs = {name: values.to(self.device) for name, values in self._collate([self.warm_up]).items()}
            loss = float(model(**inputs).loss)
        self.facts = {"engine": "transformers.Trainer", "first_loss": loss, "trained_parameters": self.count_trained()}
        dtype = training_dtype(bench.job.settings.training.precision, self.device)
        self.precision = {"bf16": dtype == torch.bfloat16, "fp16": dtype == torch.float16}

    def _collate(self, items: list[list[Example]]) -> dict[str, torch.Tensor]:
        """An item of the dataset is a whole batch."""
        (batch,) = items
        padding, forced = self.task.codec.subwords.pad, len(self.task.codec.opening)
        return padded_inputs([example.ids for example in batch], padding) | {
            "decoder_input_ids": pad([example.targets[:-1] for example in batch], padding),
            "labels": pad([[IGNORED] * (forced - 1) + example.targets[forced:] for example in batch], IGNORED),
        }

    def run(self) -> Work:
        arguments = TrainingArguments(
            str(self.folder),
            per_device_train_batch_size=1,
            train_sampling_strategy="sequential",
            num_train_epochs=1,
            learning_rate=self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            optim="adamw_torch_fused",
            max_grad_norm=GRADIENT_CLIP,
            use_cpu=self.device.type == "cpu",
            remove_unused_columns=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **self.precision,
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # else it spreads a batch over every GPU
        watch, batches = _Stopwatch(), [self.warm_up, *self.batches]
        trainer = Trainer(self.task.model, arguments, self._collate, batches, callbacks=[watch])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        return self.work(watch.ends[-1] - watch.ends[0])


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    ours, peer = contest(bench, partial(Ours, bench), partial(Peer, bench))
    figures = {name: {"ours": ours.output[name], "peer": peer.output[name]} for name in ours.output}
    held = (
        abs(ours.output["first_loss"] - peer.output["first_loss"]) <= _TOLERANCE
        and ours.output["trained_parameters"] == peer.output["trained_parameters"]
    )
    settings = bench.job.settings.generator
    terms = {"batch_size": settings.batch_size, "frozen_embeddings": settings.freeze_embeddings}
    return {"train": result(ours, peer, None, held, "tokens", **figures, **terms)}
