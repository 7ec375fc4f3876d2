import json
from pathlib import Path

from cnl_ray.report.card import render_card

REPORT = Path(__file__).resolve().parents[1] / "fixtures" / "version-1" / "cpu" / "report.json"


def test_a_jobs_card_names_the_extra_and_what_is_downloaded():
    report = json.loads(REPORT.read_text())
    assert "extra `cpu` or `gpu`" in (alone := render_card(report, "vote"))
    assert "downloads" not in alone
    assert "It downloads `owner/tagger@1`." in render_card(report, "vote", ["owner/tagger@1"])
