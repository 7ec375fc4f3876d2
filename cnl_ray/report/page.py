"""Renders a report as one HTML file that loads nothing."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2

from cnl_ray.report import charts, explanation, formatting, reasons, spans
from cnl_ray.report.cautions import cautions
from cnl_ray.report.examples import types_in
from cnl_ray.report.next_step import next_steps

_COLOURS = 8  # .c0 to .c7 in page.css; rarer types are grey, and every box also names its type


def render_page(report: dict) -> str:
    """The content of `report.html`, from the result of `build_report` or from `report.json` loaded again."""
    gold, silver = report["gold"]["types"], report["silver"]["types"]
    types = sorted(gold.keys() | silver.keys(), key=lambda name: (-gold.get(name, 0), -silver.get(name, 0), name))
    style, script = _asset("page.css"), _asset("filters.js")
    return (
        _environment()
        .get_template("page.html")
        .render(
            report,
            cautions=list(cautions(report)),
            next_steps=next_steps(report),
            types=types,
            colours={name: f"c{rank}" for rank, name in enumerate(types[:_COLOURS])},
            style=style,
            script=script,
            policy=f"default-src 'none'; style-src {_allow(style)}; script-src {_allow(script)}; "
            "base-uri 'none'; form-action 'none'",
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        arm_name=formatting.arm_name,
        count=formatting.count,
        compact=formatting.compact,
        percent=formatting.percent,
        decimal=formatting.decimal,
        signed=formatting.signed,
        duration=formatting.duration,
        types_in=types_in,
    )
    environment.globals.update(
        share=formatting.share, charts=charts, explanation=explanation, reasons=reasons, spans=spans
    )
    return environment


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _allow(source: str) -> str:
    """The content security policy's name for exactly this style sheet or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
