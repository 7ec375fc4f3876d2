"""Rows and runs to report on."""

import json
import random
from importlib.resources import files

from cnl_ray.core.markup import linearise
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.template import draw_template
from cnl_ray.report import figures
from cnl_ray.report.reasons import REJECTED

RUN = {
    "out": "runs/example",
    "preset": "quick",
    "language": "en",
    "seed": 0,
    "has_test": False,
    "has_text": False,
    "keep_rate": 0.7,
    "models": {"tagger": "org/encoder", "generator": "org/seq2seq"},
    "seconds": 431.0,
    "startup_seconds": 12.5,
    "skipped_records": 0,
    "steps": [
        {"name": "gold", "seconds": 0.0, "rows": 80, "reused": True},
        {"name": "tagger", "seconds": 40.0, "rows": 80, "reused": False},
        {"name": "generate", "seconds": 200.0, "rows": 500, "reused": False},
    ],
    "training": {
        "tagger": {
            "best_epoch": 2,
            "dev_scores": [41.0, 63.2],
            "metric": "F1",
            "tokens_per_second": 912.0,
            "too_long": 0,
        }
    },
}


def build_report(run, gold, candidates, silver):
    return figures.build_report(run, gold, [candidates], [silver])


def sentence(text, *entities, **fields):
    spans = [{"start": start, "end": end, "type": name} for start, end, name in entities]
    return {"id": text, "tokens": text.split(), "entities": spans} | fields


def candidate(number, *sources, reason=None, **fields):
    """Its text is that of its first source."""
    first = sources[0] if sources else {}
    return {
        "id": f"c{number}",
        "source_id": first.get("id"),
        "partner_id": sources[1]["id"] if len(sources) > 1 else None,
        "strategy": "fusion" if len(sources) > 1 else "template",
        "template": "<mask>",
        "tokens": first.get("tokens"),
        "entities": first.get("entities"),
        "raw_text": None,
        "pll": None,
        "reason": reason,
        "detail": None,
        "sources": [{"keywords": []} | source for source in sources],
    } | fields


def evaluation(types, verdict="helps", **fields):
    low = {"helps": 0.4, "no clear effect": -0.5, "hurts": -3.1}[verdict]

    def arm(f1):
        by_type = {name: {"precision": f1, "recall": f1, "f1": f1 - 1, "support": 20} for name in types}
        scores = dict.fromkeys(("precision", "recall", "micro_f1", "macro_f1", "flat_f1"), f1)
        return scores | {"nested_f1": None, "micro_f1_by_seed": [f1 - 1, f1, f1 + 1], "types": by_type}

    def comparison(baseline, low, verdict):
        return {
            "arm": "silver",
            "baseline": baseline,
            "difference": low + 1,
            "interval": [low, low + 2],
            "verdict": verdict,
        }

    rates = [{"keep_rate": rate, "sentences": 100, "micro_f1": 60.0, "macro_f1": 55.0} for rate in (0.35, 0.7)]
    return {
        "verdict": verdict,
        "test": "test.jsonl",
        "test_sentences": 60,
        "test_in_train": 0,
        "test_in_silver": 0,
        "test_near_silver": 0,
        "test_documents": None,
        "silver_left_out": 0,
        "settings": {},
        "best": "silver",
        "architecture": "span",
        "model": "org/encoder",
        "steps": 400,
        "seeds": [0, 1, 2],
        "with_dev": False,
        "silver_sentences": 0,
        "arms": {"gold": arm(60.0), "silver": arm(61.0 + low), "mention_replacement": arm(60.5)},
        "comparisons": [comparison("gold", low, verdict), comparison("mention_replacement", -0.9, "no clear effect")],
        "keep_rate_search": {"best": 0.35, "rates": rates},
    } | fields


def example_gold():
    return [json.loads(line) for line in (files("cnl_ray") / "example/train.jsonl").read_text("utf-8").splitlines()]


def made_up_report(gold, candidates=500, run=RUN):
    """An evaluated run with every reason and both strategies."""
    rng = random.Random(0)
    sources = []
    for row in gold:
        inside = {position for entity in row["entities"] for position in range(entity["start"], entity["end"])}
        sources.append(row | {"keywords": [i for i in range(0, len(row["tokens"]), 3) if i not in inside]})
    rows, others = [], [reason for reason in REJECTED if reason != "low_fluency"]
    for number in range(candidates):
        chosen = rng.choices(sources, k=rng.choice([1, 2]))
        template = linearise(draw_template(Sentence.from_row(chosen[0]), chosen[0]["keywords"], 0.5, rng))
        pll = rng.gauss(-3, 0.8)
        fluent = pll + rng.uniform(-0.4, 0.4) > -3.4
        reason = rng.choice(others) if rng.random() < 0.4 else None if fluent else "low_fluency"
        unparsed = {"tokens": None, "entities": None, "raw_text": template} if reason == "malformed" else {}
        rows.append(candidate(number, *chosen, reason=reason, template=template, pll=pll, **unparsed))
    report = build_report(run, gold, rows, (row for row in rows if row["reason"] is None))
    report["evaluation"] = evaluation(report["gold"]["types"], silver_sentences=report["silver"]["sentences"])
    return report


def many_types_gold(types):
    """Long sentences, three deep, over types with long names."""
    names = [f"cell_component_{number}" for number in range(types)]
    text = " ".join(f"word{position}" for position in range(60))
    return [
        sentence(text, (0, 9, names[i]), (2, 6, names[i * 7 % types]), (3, 4, names[i % 5]), id=f"g{i}")
        for i in range(types)
    ]


HOSTILE = "</title></style>'\"><script>document.title='run'</script><img/src=x>"


def hostile_report():
    """Markup in every text that comes from a user or a model."""
    source = sentence(f"{HOSTILE} <script> met", (0, 2, HOSTILE), (1, 2, HOSTILE), id=HOSTILE, keywords=[1])
    template = linearise(draw_template(Sentence.from_row(source), [2], 0, random.Random(0)))
    rows = [
        candidate(HOSTILE, source, strategy=HOSTILE, template=template),
        candidate(1, source, reason=HOSTILE, detail=HOSTILE, template=HOSTILE, tokens=None, raw_text=HOSTILE),
    ]
    run = RUN | dict.fromkeys(("out", "preset", "language"), HOSTILE) | {"models": {HOSTILE: HOSTILE}}
    run |= {"steps": [RUN["steps"][1] | {"name": HOSTILE}]}
    report = build_report(run, [source | {"left_out": HOSTILE}], rows, rows[:1])
    return report | {"evaluation": evaluation([HOSTILE], test=HOSTILE, model=HOSTILE)}
