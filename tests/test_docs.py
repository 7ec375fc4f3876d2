"""The docs keep up with the product."""

import json
import re
from pathlib import Path

from cnl_ray.config import PRESETS, _fields, _preset, resolve
from cnl_ray.report.reasons import REJECTED

ROOT = Path(__file__).resolve().parents[1]


def quoted(page):
    return set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / page).read_text(encoding="utf-8")))


def test_every_setting_is_explained():
    named = quoted("settings.md")
    assert [key for key in _fields() if key not in named and key.partition(".")[2] not in named] == []


def test_every_reject_reason_is_explained():
    assert REJECTED.keys() <= quoted("run-folder.md")


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_table_of_presets_has_their_values():
    table = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8").partition("## What the presets set")[2]
    (_, *names), *rows = (
        [cell.strip(" `") for cell in row.split("|")] for row in re.findall(r"^\| (.*) \|$", table, re.M)
    )
    assert {key for key, *_ in rows} == {key for name in PRESETS for key in _preset(name)}
    for key, *cells in rows:
        for name, cell in zip(names, cells, strict=True):
            value = resolve({"preset": name}).flat().get(key, "–")
            assert value.endswith(cell) if isinstance(value, str) else value == json.loads(cell), (name, key)
