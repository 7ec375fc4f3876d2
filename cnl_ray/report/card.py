"""The model card of one of a run's recognisers."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cnl_ray.report.formatting import count, decimal

_ROLES = {"tagger": ["tagger"], "vote": ["tagger", "voter"]}


def render_card(report: Mapping[str, Any], name: str) -> str:
    run, gold, evaluation = report["run"], report["gold"], report["evaluation"] or {}
    tested = evaluation.get("arms", {}).get(name, {})
    encoders = [run["models"][role] for role in _ROLES[name]] if name in _ROLES else [evaluation["model"]]
    on_dev = tested.get("dev_micro_f1") or (run.get("recogniser") or {}).get("dev_f1", {}).get(name)
    lines = ["---", f"language: {json.dumps(run['language'].partition('_')[0])}"]
    lines += ["tags: [nested-named-entity-recognition, cnl-ray]", "---", "", "# A recogniser of nested entities", ""]
    lines += [f"Fine-tuned by cnl-ray from {' and '.join(map(_code, encoders))}, whose licence applies too.", ""]
    lines += ["```python", "import cnl_ray", "", 'sentences = cnl_ray.predict("THIS_FOLDER", [["Its", "tokens", "."]])']
    lines += ["```", "", "That call starts no Ray, and needs nothing outside this folder.", "", "## Training data", ""]
    lines += [_data(report, name), "", "## Scores", "", "F1 by exact span and type, from 0 to 100.", ""]
    lines += ["| On | Micro | Macro | Nested |", "|---|---|---|---|"]
    lines += [f"| dev, which also chose among models | {decimal(on_dev)} | – | – |"]
    if tested:
        scores = " | ".join(decimal(tested[key]) for key in ("micro_f1", "macro_f1", "nested_f1"))
        seeds = len(tested["micro_f1_by_seed"])
        how = f", as the mean of {seeds} seeds, of which this is the first" * (seeds > 1)
        lines.append(f"| {count(evaluation['test_sentences'])} test sentences{how} | {scores} |")
    lines += ["", "## Types", "", "| Type | Gold entities | Test F1 |", "|---|---|---|"]
    for kind, number in gold["types"].items():
        f1 = tested.get("types", {}).get(kind, {}).get("f1")
        lines.append(f"| {_code(kind)} | {count(number)} | {decimal(f1)} |")
    return "\n".join(lines) + "\n"


def _data(report: Mapping[str, Any], name: str) -> str:
    gold, evaluation = report["gold"], report["evaluation"]
    data = f"{count(gold['sentences'])} gold sentences with {count(gold['entities'])} entities"
    data += ", and dev" * bool(name not in _ROLES and evaluation["with_dev"])
    if name == "silver":
        return f"{data}; and {count(evaluation['silver_sentences'])} silver sentences, which are model-labelled."
    return data + "; and copies of them with mentions replaced" * (name in ("vote", "mention_replacement")) + "."


def _code(text: str) -> str:
    """A user's text, which stays text in Markdown and in a table."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    shown = " ".join(text.split()).replace("|", "\\|")
    return f"{fence} {shown} {fence}" if "`" in text else f"`{shown}`"
