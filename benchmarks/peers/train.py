"""Training the tagger (`train`) and a voter (`train_voter`), from pretrained weights to the end of the course.

Ours is the job's learner, with exact gradients also where the job rounds them to 8 bits.
The peer is transformers' `Trainer` on the same model, at the same precision, with the
very same batches, rates, schedule, clipping and frozen embeddings, and fused AdamW. It trains every layer; where
ours has adapters, a second peer is the `Trainer` with peft's. All are then scored on dev.
A course is long, so there is one round; --scale shortens it.
"""

import itertools
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from cnl_ray.core import metrics
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.resources import Workers, zero_stage
from cnl_ray.models.loading import training_dtype
from cnl_ray.models.training.learner import GRADIENT_CLIP, Learner, make_optimiser
from peers.bench import Bench
from peers.contest import Side, Work, clock, race, result, started

TARGET, TARGET_WITH_PEFT = 2.0, 1.3
_TOLERANCE = 2.0  # points of F1, as far as two seeds differ on 100 sentences


class _Training(Side):
    def __init__(self, bench: Bench, is_voter: bool) -> None:
        self.bench, self.is_voter, work = bench, is_voter, bench.job.work("voters" if is_voter else "tagger")
        self.course = work.course(0)[0] if is_voter else work.course()[0]
        self.task, self.settings = self.course.task, self.course.settings
        self.dev = list(map(Sentence.from_row, work.rows("dev")))
        batches = list(itertools.chain.from_iterable(map(self.course.batches, range(self.course.epochs))))
        self.batches = batches[: bench.size(len(batches), least=2)]

    def train(self) -> float:
        """The seconds of all steps but the first."""
        raise NotImplementedError

    def run(self) -> Work:
        seconds, device = self.train(), self.bench.device
        if self.is_voter:
            f1 = metrics.score(self.dev, self.task.predict(self.dev))["micro_f1"]
        else:
            f1 = Learner(self.task, self.settings, self.bench.job.settings.training, device).score(self.course.dev)
        examples = [example for batch in self.batches[1:] for example in batch]
        facts = {"dev_f1": f1, "steps": len(self.batches)}
        return Work(len(examples), sum(map(self.task.length, examples)), facts, seconds)


class Ours(_Training):
    def train(self) -> float:
        learner, ends = self.learner(), []
        for index, batch in enumerate(self.batches):
            learner.step(batch, (index + 0.5) / len(self.batches), self.course.seed)
            ends.append(clock())
        return ends[-1] - ends[0]

    def learner(self) -> Learner:
        training, device = self.bench.job.settings.training, self.bench.device
        if self.is_voter:
            return Learner(self.task, self.settings, training, device)
        os.environ.update(DS_ACCELERATOR=device.type, RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        from cnl_ray.models.training.deepspeed_learner import DeepSpeedLearner

        on_gpu, store = device.type == "cuda", (self.bench.scratch / "process-group").as_uri()
        torch.distributed.init_process_group("nccl" if on_gpu else "gloo", init_method=store, rank=0, world_size=1)
        stage = zero_stage(training, Workers(1, self.bench.threads, on_gpu))
        return DeepSpeedLearner(self.task, self.settings, training.model_copy(update={"zero_stage": stage}), device)


class _Stopwatch(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_arguments: Any, **_options: Any) -> None:
        self.ends.append(clock())


class Peer(_Training):
    def __init__(self, bench: Bench, is_voter: bool, rank: int = 0) -> None:
        super().__init__(bench.changed({"tagger.adapter_rank": 0, "voter.adapter_rank": 0}), is_voter)
        if rank:
            from peft import LoraConfig, inject_adapter_in_model

            encoder = self.task.model.encoder.base_model
            layers = [name for name, own in encoder.named_modules() if isinstance(own, torch.nn.Linear)]
            adapted = [name for name in layers if "pooler" not in name]
            inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=adapted), encoder)
            self.settings = self.settings.model_copy(update={"adapter_rank": rank})

    def train(self) -> float:
        task, settings, device, batches = self.task, self.settings, self.bench.device, self.batches

        class TaskTrainer(Trainer):
            def compute_loss(self, model: Any, inputs: dict[str, int], **_options: Any) -> torch.Tensor:
                batch = batches[inputs["batch"]]
                return task.loss(model, batch, device) / sum(example.weight for example in batch)

        dtype = training_dtype(self.bench.job.settings.training.precision, device)
        arguments = TrainingArguments(
            str(self.bench.scratch / "trainer"),
            per_device_train_batch_size=1,  # an item of the dataset is the number of a whole batch
            train_sampling_strategy="sequential",
            num_train_epochs=1,
            warmup_steps=settings.warmup,
            max_grad_norm=GRADIENT_CLIP,
            bf16=dtype == torch.bfloat16,
            fp16=dtype == torch.float16,
            use_cpu=device.type == "cpu",
            remove_unused_columns=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        arguments._n_gpu = min(arguments.n_gpu, 1)  # else it spreads a batch over every GPU
        watch, numbers = _Stopwatch(), [{"batch": number} for number in range(len(batches))]
        task.model.to(device)
        optimiser = make_optimiser(task, settings.model_copy(update={"frozen_layers": 0.0}))
        options = {"callbacks": [watch], "optimizers": (optimiser, None)}
        trainer = TaskTrainer(task.model, arguments, lambda items: items[0], numbers, **options)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        trainer.accelerator.unwrap_model(task.model, keep_fp32_wrapper=False)
        return watch.ends[-1] - watch.ends[0]


def measure(bench: Bench) -> dict[str, dict[str, Any]]:
    precision = bench.job.settings.training.precision
    if training_dtype(precision, bench.device) == torch.float32:
        precision = "fp32"  # `auto` would round our gradients, and not the peers'
    bench, results = bench.changed({"tagger.trained": False, "training.precision": precision}).once(), {}
    for key in bench.keys:
        is_voter, settings = key == "train_voter", bench.job.settings
        sides: dict[str, Callable[[], Side]] = {"ours": partial(Ours, bench, is_voter)}
        sides["peer"] = partial(Peer, bench, is_voter)
        if rank := (settings.voter if is_voter else settings.tagger).adapter_rank:
            sides["peft"] = partial(Peer, bench, is_voter, rank)
        with started(bench, sides) as processes:
            records = race(bench, processes)
        f1, ours = {name: record.output["dev_f1"] for name, record in records.items()}, records["ours"]
        held = 0 < f1["peer"] <= f1["ours"] + _TOLERANCE
        results[key] = result(ours, records["peer"], TARGET, held, "tokens", dev_f1=f1, steps=ours.output["steps"])
        if rank:
            beside = result(ours, records["peft"], TARGET_WITH_PEFT, f1["peft"] <= f1["ours"] + _TOLERANCE, "tokens")
            results[key]["with_peft"] = {name: beside[name] for name in ("peer", "ratio", "target", "held_equal")}
    return results
