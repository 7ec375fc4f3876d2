"""Try every model's work on this machine's devices. Needs no network and no corpus."""

import argparse
import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout

_ROW = "{:<17}{:<8}{:<15}{:>11}{:>13}{:>9}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", metavar="NAME", help="take this preset's true model sizes (default: small models)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> int:
    from cnl_ray.config import resolve

    resolve({"preset": arguments.preset or "quick"})  # before torch, which takes seconds to import
    from cnl_ray.doctor import examination

    table, about, checks = sys.stderr if arguments.json else sys.stdout, examination.describe(), []
    print(", ".join(f"{name} {version}" for name, version in about["versions"].items()), file=table)
    print(*(f"{device}: {what}" for device, what in about["devices"].items()), "", sep="\n", file=table)
    print(_ROW.format("Check", "Device", "Result", "Difference", "Sentences/s", "Peak MB", "").rstrip(), file=table)
    with redirect_stdout(sys.stderr):  # DeepSpeed logs there
        for check in examination.checks(arguments.preset):
            checks.append(check)
            print(_line(check), file=table, flush=True)
    failed = [f"{check['name']} on {check['device']}" for check in checks if check["status"] == "failed"]
    missing = [check["name"] for check in checks if check["status"] == "not installed"]
    verdict = f"Failed: {', '.join(failed)}." if failed else "All that was tried works."
    print(f"\n{verdict}" + f" The job also needs {', '.join(missing)}." * bool(missing), file=table)
    if arguments.json:
        print(json.dumps({"ok": not failed, "preset": arguments.preset, **about, "checks": checks}, indent=1))
    return int(bool(failed))


def _line(check: Mapping[str, object]) -> str:
    styles = {"difference": ".4f", "sentences_per_second": ",.1f", "peak_mb": ","}
    figures = ("" if check.get(key) is None else format(check[key], style) for key, style in styles.items())
    return _ROW.format(check["name"], check["device"], check["status"], *figures, check.get("detail", "")).rstrip()
