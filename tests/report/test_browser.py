"""The page in a real browser."""

from collections import defaultdict

import pytest
from selenium.webdriver.support.select import Select

from cnl_ray.report import render_page
from tests.report import chromium
from tests.report.rows import HOSTILE, RUN, build_report, example_gold, hostile_report, made_up_report, many_types_gold

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (chromium.BROWSER and chromium.DRIVER), reason="needs chromium and chromedriver on PATH"),
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.start(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def show(report, width=1200, scheme="light"):
        path = tmp_path / "report.html"
        path.write_text(render_page(report), encoding="utf-8")
        chromium.emulate(browser, width, scheme)
        browser.get(path.as_uri())
        assert browser.get_log("browser") == []  # no script error, and nothing that the policy refused

    return show


def visible_examples(browser):
    script = "return [...document.querySelectorAll('article')].filter(e => e.checkVisibility()).map(e => e.innerText)"
    return browser.execute_script(script)


def choose(browser, **values):
    for name, value in values.items():
        Select(browser.find_element("name", name)).select_by_value(value)


def test_filters_narrow_the_examples(browser, show):
    report = made_up_report(example_gold())
    show(report)
    assert len(visible_examples(browser)) == 6
    browser.find_element("id", "more").click()
    assert len(visible_examples(browser)) == 24

    by_reason = defaultdict(list)  # which reasons the made-up rows have changes with every new one
    for example in report["examples"]:
        if example["strategy"] == "template" and any(entity["type"] == "ORG" for entity in example["entities"] or ()):
            by_reason[example["reason"]].append(example["id"])
    reason, expected = min(by_reason.items(), key=lambda pair: len(pair[1]))
    choose(browser, outcome=reason, strategy="template", type="ORG")
    assert 0 < len(expected) < 4
    assert [text.splitlines()[0].split()[-1] for text in visible_examples(browser)] == expected
    assert not browser.find_element("id", "more").is_displayed()


def test_markup_shows_as_text_and_filters(browser, show):
    show(hostile_report())
    assert browser.title == f"Silver data report: {HOSTILE}"
    assert (len(browser.find_elements("tag name", "script")), browser.find_elements("tag name", "img")) == (1, [])
    for name in ("strategy", "type"):
        Select(browser.find_element("name", name)).select_by_index(1)
    [example] = visible_examples(browser)
    assert f"{HOSTILE} <script>" in example
    Select(browser.find_element("name", "outcome")).select_by_index(2)
    assert browser.find_element("tag name", "output").text == "No example in the sample matches."


def test_the_policy_refuses_any_other_script(browser, show):
    show(build_report(RUN, example_gold(), [], []))
    browser.execute_script("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert browser.execute_script("return window.ran") is None
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


def test_an_inner_entity_is_a_box_of_another_colour_inside_the_outer(browser, show):
    show(made_up_report(example_gold()))
    browser.execute_script("document.querySelectorAll('article').forEach(example => example.hidden = false)")
    inner = browser.find_element("css selector", "article .e.c0 > .e:not(.c0)")
    outer = inner.find_element("xpath", "..")
    assert outer.rect["y"] < inner.rect["y"] and outer.rect["height"] > inner.rect["height"]
    assert outer.value_of_css_property("background-color") != inner.value_of_css_property("background-color")


@pytest.mark.parametrize(
    "report", [lambda: made_up_report(example_gold()), lambda: made_up_report(many_types_gold(100)), hostile_report]
)
def test_the_page_fits_a_phone(browser, show, report):
    show(report(), width=360)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_the_page_follows_the_colour_scheme(browser, show):
    def brightness(name):
        colour = browser.find_element("tag name", "body").value_of_css_property(name)
        return sum(map(int, colour[colour.index("(") + 1 :].split(",")[:3])) / 3

    show(build_report(RUN, [], [], []), scheme="light")
    assert brightness("background-color") > 200 and brightness("color") < 60
    show(build_report(RUN, [], [], []), scheme="dark")
    assert brightness("background-color") < 60 and brightness("color") > 200
