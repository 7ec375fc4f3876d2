"""The page of `review` in a real browser."""

from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from cnl_ray.run.answers import skipped, stored_answers
from tests.answering.material import QUESTIONS, TYPES, asked, gold
from tests.report import chromium
from tests.report.rows import HOSTILE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (chromium.BROWSER and chromium.DRIVER), reason="needs chromium and chromedriver on PATH"),
]
LIMA, MAYOR, NOBODY = QUESTIONS


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, address, width=1200):
        chromium.emulate(self.browser, width)
        self.browser.get(address)
        self.wait()
        assert self.browser.get_log("browser") == []  # no script error, and nothing that the policy refused

    def wait(self, condition="!busy"):
        WebDriverWait(self.browser, 30, 0.05).until(lambda browser: browser.execute_script(f"return {condition}"))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector="#sentence mark"):
        return self.find(selector).text

    def press(self, *keys, shift=False):
        for key in keys:
            actions = ActionChains(self.browser)
            (
                actions.key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT) if shift else actions.send_keys(key)
            ).perform()
            self.wait()

    def press_raw(self, **event):
        self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", **event})
        self.wait()

    def click(self, selector):
        self.find(selector).click()
        self.wait()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium.start(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser):
    browser.get_log("browser")
    return Page(browser)


def test_a_key_answers_and_the_answer_is_stored_before_the_next_question(page, serve, root):
    page.open(serve().url_for_once())
    assert (page.text("#sentence"), page.text(), page.text("#guess")) == ("Ann left Lima, at last.", "Lima", "ORG")
    assert page.text("#gold div").splitlines() == ["GPE 2×", "The mayor of Lima spoke."]
    page.press("g")
    assert (page.text(), stored_answers(root, TYPES)) == ("old mayor", [LIMA._replace(type="GPE")])
    page.press(Keys.SPACE)
    assert (page.text(), skipped(root)) == ("Nobody", {MAYOR.span})
    page.press(Keys.BACKSPACE, Keys.BACKSPACE)
    assert (page.text(), stored_answers(root, TYPES), skipped(root)) == ("Lima", [], set())
    page.press("0", Keys.ENTER, Keys.ENTER, "p", Keys.ENTER, Keys.SPACE)
    assert stored_answers(root, TYPES) == [LIMA._replace(type=None), MAYOR, NOBODY]
    assert (page.text("#command"), page.text("#fault")) == ("cnl-ray augment --config <c>", "")
    page.click("#finish")
    assert not page.find("#undo").is_displayed()


def test_bounds_move_by_keys_and_by_clicks(page, serve, root):
    page.open(serve([MAYOR]).url)
    page.press(*[Keys.RIGHT] * 5)
    assert page.text() == "old mayor came home."
    page.press(Keys.ESCAPE, Keys.LEFT, Keys.LEFT)
    assert page.text() == "old"
    page.click("#sentence [data-place='3']")
    page.press(Keys.RIGHT, shift=True)
    page.wait("document.querySelector('#gold h2').textContent.includes('same words')")
    page.click("#sentence [data-place='1']")
    assert page.text() == "the old mayor" and page.find("#moved").is_displayed()
    page.press(Keys.ENTER)
    assert stored_answers(root, TYPES) == [MAYOR._replace(type=None), MAYOR._replace(start=1)]
    page.press(Keys.BACKSPACE)
    assert (page.text(), stored_answers(root, TYPES)) == ("old mayor", [])


def test_no_key_answers_by_accident(page, serve, root):
    page.open(serve().url)
    page.press_raw(key="p", code="KeyP", autoRepeat=True)
    page.press_raw(key="o", code="KeyO", modifiers=1)  # with Alt
    page.click("#skip")
    page.press(Keys.ENTER)
    assert (stored_answers(root, TYPES), skipped(root)) == ([MAYOR], {LIMA.span})


def test_right_to_left_text_and_keyboards(page, serve, root):
    question = asked("BBC زار الرئيس مدينة القاهرة أمس", 3, 4, "GPE")
    page.open(serve([question]).url)
    assert page.find("[data-place='0']").rect["x"] > page.find("#sentence [data-place='5']").rect["x"]
    page.press(Keys.LEFT)
    assert page.text() == "مدينة القاهرة"
    page.press_raw(key="ل", code="KeyG")
    assert stored_answers(root, TYPES)[-1] == question._replace(end=5)


def test_each_of_forty_types_has_a_key_and_they_fit_a_phone(page, serve, root):
    types = [f"protein_family_{number}" for number in range(40)]
    server = serve([asked(f"Word {number}", 0, 1, None) for number in range(40)], types)
    page.open(server.url, width=360)
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 360
    for key in [each.text for each in page.browser.find_elements("css selector", "#types kbd")][1:]:
        page.press(key[-1].lower(), shift=key.startswith("Shift"))
    assert [answer.type for answer in stored_answers(root, types)] == types


def test_markup_shows_as_text(page, serve):
    question = asked(f"{HOSTILE} <b>", 0, 1, HOSTILE)
    page.open(serve([question, question._replace(end=2)], [HOSTILE], [gold(HOSTILE, (0, 1, HOSTILE))]).url)
    assert page.text() == page.text("#guess") == page.text("#gold mark") == page.text("#gold bdi") == HOSTILE
    page.press(Keys.ENTER)
    assert page.text("#last") == f"{HOSTILE}: {HOSTILE}"
    assert len(page.browser.find_elements("css selector", "script, img, b")) == 1
    assert page.browser.title == "cnl-ray review"


def test_a_second_tab_cannot_answer_a_question_that_it_does_not_show(page, serve, root):
    page.open((server := serve()).url)
    server.desk.answer(2, 3, "GPE")
    page.press("o")
    assert (page.text(), stored_answers(root, TYPES)) == ("old mayor", [LIMA._replace(type="GPE")])
    assert "Another tab" in page.text("#fault")


def test_the_question_stays_until_its_answer_is_stored(page, serve, root):
    page.open(serve().url)
    Path(root.path).write_text("in the way")
    page.press("g")
    assert page.text() == "Lima" and "Nothing was stored" in page.text("#fault")
    root.delete()
    page.press("p")
    assert (page.text("#fault"), stored_answers(root, TYPES)) == ("", [LIMA._replace(type="PER")])
