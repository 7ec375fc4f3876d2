"""Turn a gold corpus into silver training data. With no arguments, runs the embedded example."""

import argparse
import sys
from functools import partial

from cnl_ray import api
from cnl_ray.cli.settings import add_set_argument, overrides
from cnl_ray.files import Json
from cnl_ray.progress import how_long


class _OnePath(argparse.Action):
    def __call__(self, _parser: object, namespace: argparse.Namespace, path: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest):
            advice = "For several files, name a folder or a glob, or join them with `cnl-ray convert`."
            print(f"warning: {flag} is given twice, and only the last is read. {advice}", file=sys.stderr)
        setattr(namespace, self.dest, path)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path = partial(parser.add_argument, action=_OnePath, metavar="PATH")
    add_path("--train", help="the gold corpus: a file, folder, glob or URI")
    add_path("--dev", help="chooses the best epoch; split off --train if not given")
    add_path("--test", help="kept out of the silver data, and what evaluate scores on")
    add_path("--unlabelled", help="text of the same domain: lines, a table or records")
    add_path("--names", help="your own mentions: a type, a tab and a name a line")
    add_paths = partial(parser.add_argument, action="append", default=[], metavar="PATH")
    add_paths("--related", help="a corpus with entities of any types, to learn from first; repeatable")
    add_paths("--answers", help="answers to the questions of review, which the run keeps; repeatable")
    parser.add_argument("--count", type=int, metavar="N", help="how many silver sentences (default: by the keep rate)")
    parser.add_argument("--out", metavar="DIR_OR_URI", help="the run folder (default: runs/NAME)")
    parser.add_argument("--preset", metavar="NAME", help="cpu, gpu, quick or paper (default: by the hardware found)")
    parser.add_argument("--config", metavar="FILE.toml", help="settings over the preset")
    add_set_argument(parser, "selection.keep_rate=0.5")
    parser.add_argument(
        "--unset", action="append", default=[], metavar="KEY", help="drop what the run was given, such as data.test"
    )
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--language", metavar="CODE", help="such as de (default: judged from the corpus)")
    parser.add_argument("--format", help="of the corpora: a name, or text=FIELD,spans=FIELD (default: by content)")
    parser.add_argument("--unlabelled-format", metavar="FORMAT", help="as --format, such as text=COLUMN")
    parser.add_argument("--names-format", metavar="FORMAT", help="as --format, such as text=COLUMN,label=COLUMN")
    parser.add_argument("--skip-invalid", action="store_const", const=True, help="go on without bad records")
    parser.add_argument(
        "--export", action="append", metavar="FORMAT", help="also write gold, silver and dev; repeatable"
    )
    parser.add_argument("--dry-run", action="store_true", help="check everything, and print the plan and its time")


def run(arguments: argparse.Namespace) -> int:
    settings = overrides(
        arguments,
        language=arguments.language,
        export=arguments.export,
        data__names=arguments.names,
        selection__count=arguments.count,
        data__format=arguments.format,
        data__unlabelled_format=arguments.unlabelled_format,
        data__names_format=arguments.names_format,
        data__skip_invalid=arguments.skip_invalid,
    )
    result = api.augment(
        arguments.train,
        dev=arguments.dev,
        test=arguments.test,
        unlabelled=arguments.unlabelled,
        related=arguments.related,
        answers=arguments.answers,
        out=arguments.out,
        preset=arguments.preset,
        config=arguments.config,
        seed=arguments.seed,
        settings=settings,
        unset=arguments.unset,
        dry_run=arguments.dry_run,
    )
    print("\n".join(_plan(result) if arguments.dry_run else _summary(result)))
    return 0


def _plan(plan: Json) -> list[str]:
    lines = [f"Preset {plan['preset']}, language {plan['language']}, into {plan['out']}"]
    lines.append(f"{plan['sources']:,} source sentences give at least {plan['candidates']:,} candidates.")
    if plan["requests"]:
        lines.append(f"{plan['requests']:,} requests would go to the writer, less those whose answers are stored.")
    if plan["unanswered"]:
        lines.append("They got no answer before. If one does now, the steps after the writing are replaced.")
    lines += ["", "Models", *(f"  {role:<18}{name}" for role, name in plan["models"].items()), "", "Workers"]
    for name, size in plan["pools"].items():
        lines.append(f"  {name:<17} {size['number']} × ({size['cpus']:g} CPU, {size['gpus']:g} GPU)")
    lines += ["", "Steps", *(f"  {name:<18}{state}" for name, state in plan["steps"].items())]
    if plan["replaced"]:
        lines += ["", "Would be replaced", *(f"  {name:<18}{why}" for name, why in plan["replaced"].items())]
    lines += ["", how_long(plan["seconds"], plan["rough_guess"])]
    return [*lines, "Input, storage and models are in order. Nothing was trained or written."]


def _summary(report: Json) -> list[str]:
    from cnl_ray.report.next_step import next_step

    about, gold, silver, funnel = report["run"], report["gold"], report["silver"], report["funnel"]
    counts = [("gold sentences", gold["sentences"])]
    counts += [(f"  left out: {reason}", count) for reason, count in gold["left_out"].items()]
    counts += [("invalid records skipped", about["skipped_records"])] * bool(about["skipped_records"])
    counts += [("candidates", funnel["candidates"])]
    counts += [(f"  rejected: {reason}", count) for reason, count in funnel["rejected"].items()]
    counts += [("silver sentences", silver["sentences"])]
    counts += [(f"  by {strategy}", count) for strategy, count in silver["strategies"].items()]
    lines = [f"{name:<32}{count:>10,}" for name, count in counts]
    nested = [f"{part['nested_entities'] / max(part['entities'], 1):.0%}" for part in (silver, gold)]
    lines += [f"Nested entities: {nested[0]} of silver's, {nested[1]} of gold's.", ""]
    for step in about["steps"]:
        lines.append(f"{step['name']:<32}" + (f"{'reused':>10}" if step["reused"] else f"{step['seconds']:>8.1f} s"))
    lines.append(f"{'in all':<32}{about['seconds']:>8.1f} s")
    folder, mark, options = about["out"].partition("?")
    lines += ["", f"Silver data: {folder}/silver{mark}{options}", f"Report:      {folder}/report.html"]
    if recogniser := about["recogniser"]:
        lines.append(f"Recogniser:  {folder}/models{mark}{options}, which `cnl-ray predict` takes")
        scores = [(name, recogniser["dev_f1"].get(name)) for name in dict.fromkeys((recogniser["name"], "tagger"))]
        if known := [f"{f1:.1f} for the {name}" for name, f1 in scores if f1 is not None]:
            lines.append(f"Dev F1:      {', '.join(known)}")
        if related := recogniser.get("related"):
            lines.append(
                f"Related:     {'kept' if related['kept'] else 'not kept'}, with {related['dev_f1']:.1f} on dev"
            )
        if len(rounds := recogniser.get("rounds", ())) > 1:
            lines.append(
                "Answers:     " + ", ".join(f"{each['dev_f1']:.1f} with {each['answers']:,}" for each in rounds)
            )
    step = next_step(report)
    return [*lines, f"Next: {step.title.lower()}. {step.command}"]
