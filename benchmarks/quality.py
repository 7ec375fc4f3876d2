"""Whether silver data makes a recogniser better, and which part of the recipe does it.

    python benchmarks/quality.py --data DIR [--json] [--corpora litbank genia gum] [--only gold recipe ...]

A corpus is a folder with train-200.jsonl, train-400.jsonl, train-all.jsonl, dev.jsonl, test.jsonl and unlabelled.txt.
The main arms are scored on test. Ablations are scored on sentences of train-all that train-400 lacks, so that choosing
by them leaves test unseen. Runs and trained models stay under --out, and nothing finished is done again.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from looked_up import write_answers

import cnl_ray
from cnl_ray import Sentence, formats
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.commands.suggest import suggest
from cnl_ray.config import preset_values, resolve
from cnl_ray.core import metrics
from cnl_ray.core.filters import text_key
from cnl_ray.core.language import detect_language
from cnl_ray.core.seeding import rng_for
from cnl_ray.core.verdict import compare, units_of
from cnl_ray.engine.connection import connected
from cnl_ray.evaluation.held_out import apart_from
from cnl_ray.evaluation.trials import Arm, Given, Trials
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from cnl_ray.run.models import Model

CHECKOUT = Path(__file__).resolve().parents[1]
HELD_OUT = 1000  # sentences of train-all
# The paper's choices on the recipe's models. Decoding and PLL keep their fast forms, which stages.py holds equal.
PAPER = {
    "writer.samples": 0,
    "generator.epochs": 3,
    "generator.learning_rate": 1e-4,
    "generator.frozen_layers": 0.0,
    "data.max_depth": 3,
    "generation.plain": 3,
    "generation.fused": 2,
    "check.mode": "exact",
    "selection.by": "fluency",
    "selection.keep_rate": 0.7,
    "selection.rare_boost": 1.0,
    "selection.balance": False,
}
NO_NEW_TEXT = dict.fromkeys(("writer.samples", "generation.plain", "generation.fused", "fill.samples"), 0)
# Each job starts as a copy of another, and so repeats only the steps that its settings change.
JOBS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "recipe": (None, {}),
    "unlabelled": ("recipe", {"data.unlabelled": "unlabelled.txt"}),
    "answers": ("unlabelled", {}),
    "answers_in_rounds": ("unlabelled", {}),
    "wrong_answers": ("unlabelled", {}),
    "related": ("recipe", {"data.related": "../gum/train-all.jsonl"}),
    "no_voters": ("recipe", {"voter.count": 0}),
    "no_doubt_limit": ("recipe", {"selection.max_doubt": 1e9}),
    "mentions": ("recipe", {"mentions.samples": 1}),
    "no_templates": ("recipe", {"generation.plain": 0, "generation.fused": 0}),
    "relabel": ("recipe", {"check.mode": "relabel"}),
    "paper": ("recipe", PAPER),
    "no_check": ("paper", {"check.mode": "off"}),
    "random_keywords": ("paper", {"keywords.method": "random"}),
    "labelled_text": (None, {"data.unlabelled": "unlabelled.txt", "selection.fluency_cut": 0.0} | NO_NEW_TEXT),
}
ANSWERS = 400
ANSWERING = {"answers": (1, 0.0), "answers_in_rounds": (2, 0.0), "wrong_answers": (1, 0.1)}  # rounds, share wrong


class Silver(NamedTuple):
    """A job's silver data, with one strategy's rows left out or one reason's rejects let in."""

    job: str
    without: str | None = None
    despite: str | None = None


MAIN = {
    "gold": None,
    "gold_400": None,
    "mention_replacement": None,
    "paper": Silver("paper"),
    "recipe": Silver("recipe"),
    "unlabelled": Silver("unlabelled"),
    **{job: Silver(job) for job in (*ANSWERING, "related")},
}
ABLATIONS = {
    "gold": None,
    "recipe": Silver("recipe"),
    "no_voters": Silver("no_voters"),
    "no_doubt_limit": Silver("no_doubt_limit"),
    "no_value_cut": Silver("recipe", despite="low_value"),
    "with_mentions": Silver("mentions"),
    "no_templates": Silver("no_templates"),
    "relabel": Silver("relabel"),
    "paper": Silver("paper"),
    "random_keywords": Silver("random_keywords"),
    "no_fusion": Silver("paper", without="fusion"),
    "no_label_check": Silver("no_check"),
    "no_pll": Silver("paper", despite="low_fluency"),
}
TABLES = {"main": MAIN, "ablations": ABLATIONS}


class Study:
    def __init__(self, corpus: Path, out: Path, given: dict[str, Any]) -> None:
        self.corpus, self.out = corpus, out
        self.judge = {key: value for key, value in given.items() if key.startswith("evaluation.")}
        self.given = {key: value for key, value in given.items() if key not in self.judge}
        self.minutes: dict[str, float] = {}

    def read(self, split: str) -> list[Sentence]:
        return list(formats.read(str(self.corpus / f"{split}.jsonl")))

    def settings(self, job: str) -> dict[str, Any]:
        parent, changes = JOBS[job]
        data = {"data.train": str(self.corpus / "train-200.jsonl"), "data.dev": str(self.corpus / "dev.jsonl")}
        own = {key: str(self.corpus / value) if key == "data.unlabelled" else value for key, value in changes.items()}
        own |= {key: [str((self.corpus / path).resolve())] for key, path in own.items() if key == "data.related"}
        return (self.settings(parent) if parent else data | self.given) | own

    def run(self, job: str) -> Path:
        folder, parent = self.out / job, JOBS[job][0]
        if job not in self.minutes:
            if parent and not folder.exists():
                shutil.copytree(self.run(parent), f"{folder}.partial", dirs_exist_ok=True)
                Path(f"{folder}.partial").rename(folder)
            rounds, wrong = ANSWERING.get(job, (0, 0.0))
            files = [self.out / f"{job}-{index}.jsonl" for index in range(rounds)]
            for index, file in enumerate(files):
                if not file.exists():
                    if index:
                        cnl_ray.augment(out=folder, answers=files[:index], settings=self.settings(job))
                    write_answers(
                        folder, ANSWERS // rounds, self.read("train-200"), self.read("train-all"), wrong, file
                    )
            report = cnl_ray.augment(out=folder, answers=files, settings=self.settings(job))
            self.minutes[job] = report["run"]["seconds"] / 60  # without the steps that were reused
        return folder

    def arm(self, name: str, silver: Silver | None, trials: Trials) -> Arm:
        gold = trials.stage(self.read("train-400" if name == "gold_400" else "train-200"))
        if silver is None:
            return Arm(name, gold)
        rows = shards.read_rows(Location.parse(self.run(silver.job) / "candidates"))
        kept = (row for row in rows if row["reason"] in (None, silver.despite) and row["strategy"] != silver.without)
        return Arm("silver", gold, trials.stage_silver(map(Sentence.from_row, kept)))

    def job_models(self, job: str = "recipe") -> list[Given]:
        run = RunFolder(Location.parse(self.out / job))
        return Given.all_of(run, run.recorded().settings) if run.is_complete else []

    def voters(self) -> dict[tuple[str, int], Given]:
        """Each alone. Under `cpu` a voter is trained as the arm of mention replacement is, but for `voter.steps`."""
        return {
            ("voters", index): Given(f"voter_{index}", Model([voter]), vote.key)
            for vote in self.job_models()
            for index, voter in enumerate(vote.model.members[1:])
        }

    def trials(self, seeds: int) -> Trials:
        is_in_english = detect_language(Counter(w for s in self.read("train-200") for w in s.tokens)) == "en"
        settings = resolve(preset_values(self.given["preset"], is_in_english) | self.given | self.judge)
        steps = settings.evaluation.steps_for(len(self.read("train-400")))  # of every arm
        settings = settings.changed({"evaluation.steps": steps, "evaluation.seeds": seeds})
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / "run.json").touch()  # by which a worker knows that it sees the storage
        return Trials(settings, Location.parse(self.out), ExitStack())

    def table(self, table: str, only: Sequence[str], seeds: int) -> dict[str, Any]:
        trials, start = self.trials(seeds), len(self.read("train-400"))
        truth = self.read("test") if table == "main" else self.read("train-all")[start : start + HELD_OUT]
        wanted = {name: silver for name, silver in TABLES[table].items() if name in ("gold", *only)}
        arms: dict[str, Any] = {name: self.arm(name, silver, trials) for name, silver in wanted.items()}
        arms |= {arm.name: arm for arm in self.job_models() if arm.name in only} if table == "main" else {}
        for job in (job for job in (*ANSWERING, "related") if job in wanted and "vote" in only):  # as `predict` has it
            vote = self.job_models(job)[-1]
            arms[f"vote_{job}"] = vote._replace(name=f"vote_{job}")
        voters = self.voters() if table == "main" and "voters" in only else {}
        (predicted,) = trials.predictions({**arms, **voters}, [trials.stage(truth)], keep_models=True)
        if table == "main":  # any sentence of train-all may have reached an arm
            truth = apart_from(truth, known := self.read("train-all"))
            predicted = {name: [apart_from(one, known) for one in runs] for name, runs in predicted.items()}
        counts = {name: np.stack([metrics.match_counts(truth, one) for one in predicted[name]]) for name in arms}
        units = units_of([sentence.doc_id for sentence in truth])
        baselines = [name for name in ("gold", "mention_replacement", "paper", "recipe") if name in arms]
        figures = {}
        for name, arm in arms.items():
            figures[name] = metrics.score_seeds(truth, predicted[name]) | {
                "against": {
                    other: compare(counts[name], counts[other], units)[:2] for other in baselines if other != name
                },
                "test_sentences": len(truth),
                "silver_sentences": arm.extra.drawn_from if isinstance(arm, Arm) and arm.extra else None,
            }
        if voters:  # with no interval, since their seeds pair with no arm's
            alone = metrics.score_seeds(truth, [predicted[key][0] for key in voters])
            voter = RunFolder(Location.parse(self.out / "recipe")).recorded().settings.voter
            steps = voter.steps_for(len(self.read("train-200")))  # not the arms'
            figures["voters"] = alone | {"against": {}, "silver_sentences": None, "steps": steps}
        return figures

    def suggestions(self, count: int, seeds: int) -> dict[str, Any]:
        """Gold with the suggested sentences, against gold with a random choice of as many words, new for each seed."""
        gold, test = self.read("train-200"), self.read("test")
        labels = {text_key(sentence.tokens): sentence for sentence in self.read("train-all")[400:]}
        offered = suggest(str(self.run("labelled_text")), count)
        chosen = [labels[text_key(sentence.tokens)] for sentence in offered]
        words, trials = sum(len(sentence.tokens) for sentence in chosen), self.trials(seeds)
        arms = {}
        for seed in range(seeds):
            drawn = rng_for(seed, "random").sample(list(labels.values()), len(labels))
            sizes = np.cumsum([len(sentence.tokens) for sentence in drawn])
            for name, more in (("suggested", chosen), ("random", drawn[: np.searchsorted(sizes, words) + 1])):
                arms[name, seed] = Arm(name, trials.stage(gold + more), seed=seed)
        (predicted,) = trials.predictions(arms, [trials.stage(test)], keep_models=False)
        counts = {
            name: np.stack([metrics.match_counts(test, predicted[name, seed][0]) for seed in range(seeds)])
            for name in ("suggested", "random")
        }
        found = compare(counts["suggested"], counts["random"], units_of([sentence.doc_id for sentence in test]))
        return (
            {name: metrics.f1(own.sum(1)).tolist() for name, own in counts.items()} | found._asdict() | {"words": words}
        )


def render(title: str, figures: dict[str, Any]) -> str:
    lines = [f"| {title} | Silver | Micro F1 | Macro F1 | Nested F1 | Against gold, with the 95% interval |"]
    lines.append("|---" * 6 + "|")
    for name, own in figures.items():
        scores = [f"{own[key] or 0:.1f}" for key in ("micro_f1", "macro_f1", "nested_f1")]
        against = own["against"].get("gold")
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(against[0], *against[1]) if against else ""
        arm = f"{name}, {own['steps']} steps" if "steps" in own else name
        lines.append(f"| {' | '.join([arm, str(own['silver_sentences'] or ''), *scores, gain])} |")
    return "\n".join(lines) + "\n"


def parse_arguments() -> argparse.Namespace:
    parser, arms = (
        argparse.ArgumentParser(description=__doc__.partition("\n")[0]),
        [*(MAIN | ABLATIONS), "tagger", "vote", "voters"],
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--data", type=Path, required=True, help="a folder of corpora")
    parser.add_argument("--corpora", nargs="+", default=["litbank", "genia", "gum"])
    parser.add_argument("--out", type=Path, default=CHECKOUT / "runs" / "quality")
    parser.add_argument("--tables", nargs="+", choices=[*TABLES, "suggest"], default=list(TABLES))
    parser.add_argument("--only", nargs="+", choices=arms, default=arms, metavar="ARM", help=", ".join(arms))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ablation-seeds", type=int, default=1)
    parser.add_argument("--suggested", type=int, nargs="+", default=[100, 200], metavar="N", help="sentences")
    parser.add_argument("--preset", default="cpu")
    add_set_argument(parser, "evaluation.architecture=promptner")
    return parser.parse_args()


def main() -> None:
    arguments, results = parse_arguments(), dict[str, dict[str, Any]]()
    given = overrides(arguments, preset=arguments.preset)
    with connected():
        for corpus in arguments.corpora:
            study = Study((arguments.data / corpus).resolve(), (arguments.out / corpus).resolve(), given)
            results[corpus] = {"job_minutes": study.minutes}
            for table in arguments.tables:
                if table == "suggest":
                    results[corpus][table] = {n: study.suggestions(n, arguments.seeds) for n in arguments.suggested}
                    print(corpus, results[corpus][table], file=sys.stderr if arguments.json else None, flush=True)
                    continue
                seeds = arguments.seeds if table == "main" else arguments.ablation_seeds
                results[corpus][table] = figures = study.table(table, arguments.only, seeds)
                print(render(f"{corpus}, {table}", figures), file=sys.stderr if arguments.json else None, flush=True)
    if arguments.json:
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    try:
        main()
    except (cnl_ray.InputError, cnl_ray.JobError) as error:
        sys.exit(f"error: {error}")
