"""Model cards: of a run's recognisers, and of the one that `train` writes."""

import json
from collections import Counter
from collections.abc import Sequence

from cnl_ray.core.markdown import code
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json
from cnl_ray.report.formatting import count, decimal

_ROLES = {"tagger": ["tagger"], "vote": ["tagger", "voter"]}


def render_card(report: Json, name: str, from_hub: Sequence[str] = ()) -> str:
    """`from_hub` are the members that the folder names and does not hold."""
    run, gold, evaluation = report["run"], report["gold"], report["evaluation"] or {}
    tested = evaluation.get("arms", {}).get(name, {})
    roles = [role for role in _ROLES.get(name, ()) if role in run["models"]]
    encoders = [run["models"][role] for role in roles] or [evaluation["model"]]
    on_dev = tested.get("dev_micro_f1") or (run.get("recogniser") or {}).get("dev_f1", {}).get(name)
    lines = _opening(run["language"], encoders)
    lines += ["That needs cnl-ray with its extra `cpu` or `gpu`, which brings torch and Ray. It starts no Ray."]
    lines += [f"It downloads {code(member, in_table=False)}." for member in from_hub]
    lines += ["`cnl-ray train` writes a model that needs neither.", "", "## Training data", ""]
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
        lines.append(f"| {code(kind)} | {count(number)} | {decimal(f1)} |")
    return "\n".join(lines) + "\n"


def render_shipped_card(result: Json, gold: Sequence[Sentence]) -> str:
    """Of what `train` returns."""
    used, types = result["graphs"][result["graph"]], Counter(e.type for sentence in gold for e in sentence.entities)
    lines = _opening(result["language"], [result["model"]])
    lines += ["That needs cnl-ray without an extra, so neither torch nor Ray, and only these files:"]
    lines += [", ".join(f"`{name}`" for name in used["files"]) + "."]
    lines += ["The `.safetensors` files are the same model for torch.", "", "## In another runtime", ""]
    lines += [
        "A graph takes `input_ids` and `attention_mask` of [batch, subwords], and each word's place among them as "
        "`first_subwords`. It gives `probabilities` of [batch, first word, last word, class]; `inference.json` lists "
        "the classes."
    ]
    lines += ["", "## Training data", ""]
    lines += [
        f"{count(result['gold_sentences'])} gold sentences with {count(types.total())} entities, and "
        f"{count(result['silver_sentences'])} silver sentences, which are model-labelled. "
        f"Each of {count(result['steps'])} batches was half gold."
    ]
    on = "dev sentences, which the job also used"
    on = on if result["scored_on"] == "dev" else "sentences that it learnt from, so these scores flatter it"
    lines += ["", "## Scores", ""]
    lines += [f"F1 by exact span and type, from 0 to 100, on {count(result['scored_sentences'])} {on}."]
    lines += ["", "| Graph | MB | Micro | Macro | Nested |", "|---|---|---|---|---|"]
    for name, graph in result["graphs"].items():
        scores = " | ".join(decimal(graph["dev"][key]) for key in ("micro_f1", "macro_f1", "nested_f1"))
        lines.append(f"| `{name}`{', which is used' * (graph is used)} | {count(graph['bytes'] / 1e6)} | {scores} |")
    if len(result["graphs"]) == 1:
        lines += ["", f"A quantised graph lost {decimal(result['quantising_loss'])} points, and was left out."]
    lines += ["", "## Types", "", "| Type | Gold entities | F1 |", "|---|---|---|"]
    for kind, number in types.most_common():
        lines.append(f"| {code(kind)} | {count(number)} | {decimal(used['dev']['types'].get(kind, {}).get('f1'))} |")
    return "\n".join(lines) + "\n"


def _opening(language: str, encoders: Sequence[str]) -> list[str]:
    lines = ["---", f"language: {json.dumps(language.partition('_')[0])}"]
    lines += ["tags: [nested-named-entity-recognition, cnl-ray]", "---", "", "# A recogniser of nested entities", ""]
    bases = " and ".join(code(name, in_table=False) for name in encoders)
    lines += [f"Fine-tuned by cnl-ray from {bases}, whose licence applies too."]
    lines += ["`transformers.pipeline` does not know its spans, and gives wrong labels. Use:", ""]
    lines += ["```python", "import cnl_ray", "", 'model = cnl_ray.load("THIS_FOLDER")', 'print(model("Any text."))']
    return [*lines, "```", ""]


def _data(report: Json, name: str) -> str:
    gold, evaluation = report["gold"], report["evaluation"]
    data = f"{count(gold['sentences'])} gold sentences with {count(gold['entities'])} entities"
    data += ", and dev" * bool(name not in _ROLES and evaluation["with_dev"])
    if name == "silver":
        return f"{data}; and {count(evaluation['silver_sentences'])} silver sentences, which are model-labelled."
    if name == "vote" and (answers := report["run"].get("answers")):
        data += f"; {count(answers)} answers about spans of other sentences"
    if name == "vote" and (report["run"].get("recogniser") or {}).get("related", {}).get("kept"):
        data += "; first a related corpus, whose licence may apply"
    return data + "; and copies of gold with mentions replaced" * (name in ("vote", "mention_replacement")) + "."
