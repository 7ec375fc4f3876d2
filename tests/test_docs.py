"""The docs keep up with the product."""

import json
import re
import runpy
from pathlib import Path

import pytest

from cnl_ray.config import FIELDS, PRESETS, preset_values, resolve
from cnl_ray.report.reasons import LEFT_OUT, REJECTED

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = ROOT / "docs" / "settings.md"
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MOST_WORDS = 10_000


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "docs" / "make_settings.py"))


def read(page):
    return page.read_text(encoding="utf-8")


def quoted(page):
    return set(re.findall(r"`([\w.]+)`", read(page)))


def prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.M | re.S)


def links():
    """Each page, with the file and the anchor of each of its links into the project."""
    for page in [*MANUAL, *ROOT.glob("CHANGELOG.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            yield page, page.parent / target if target else page, anchor


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_setting_is_explained(script):
    assert [key for key in FIELDS if not script["meaning"](key)] == [], "give them a meaning in docs/settings.toml"
    assert FIELDS.keys() <= quoted(SETTINGS), "run: python docs/make_settings.py"


def test_the_page_of_settings_is_what_its_script_writes(script):
    assert read(SETTINGS) == script["page"](), "run: python docs/make_settings.py"


def test_the_table_of_presets_has_their_values():
    table = read(SETTINGS).partition("## What the presets set")[2].partition("\n## ")[0]
    (_, *names), *rows = (
        [cell.strip(" `") for cell in row.split("|")] for row in re.findall(r"^\| (.*) \|$", table, re.M)
    )
    assert {key for key, *_ in rows} == {key for name in PRESETS for key in preset_values(name)}
    for key, *cells in rows:
        for name, cell in zip(names, cells, strict=True):
            value = resolve({"preset": name}).flat()[key]
            value = "–" if value is None else value
            assert value == (cell if isinstance(value, str) else json.loads(cell)), (name, key)


def test_every_reject_reason_is_explained():
    assert REJECTED.keys() | LEFT_OUT.keys() <= quoted(ROOT / "docs" / "run-folder.md")


def test_every_link_leads_to_a_file():
    assert [(page.name, str(target)) for page, target, _ in links() if not target.exists()] == []


def test_every_anchor_leads_to_a_heading():
    named = [(page, target, anchor) for page, target, anchor in links() if anchor]
    assert named
    assert [(page.name, target.name, anchor) for page, target, anchor in named if anchor not in anchors(target)] == []


def test_the_manual_keeps_to_its_budget():
    words = {page.name: len(read(page).split()) for page in MANUAL if page != SETTINGS}
    assert sum(words.values()) <= MOST_WORDS, words
