import re
from contextlib import closing

import pytest

from cnl_ray import InputError
from cnl_ray.answering.by_model import Answerer, Trial
from cnl_ray.answering.descriptions import read_descriptions
from cnl_ray.answering.precedents import Precedents
from cnl_ray.commands.review import answer_by_model, answerer_for
from cnl_ray.run.answers import stored_answers
from tests.answering.material import GOLD, QUESTIONS, asked
from tests.steps.servers import Server, completion

TYPES = ["PER", "GPE"]
TRUTH = {"Ann": "PER", "Lima": "GPE", "left": None}
DEV = [(asked(f"Dev {n} has {word} .", 3, 4, "PER"), name) for n in range(4) for word, name in TRUTH.items()]
ASKED = [asked(f"Text has {word} .", 2, 3, "PER") for word in (*TRUTH, "unknown")]


def prompt_of(body):
    return body["messages"][0]["content"]


def knows(_number, body):
    word = re.findall(r"\[\[(\w+)\]\]", prompt_of(body))[-1]
    return completion(TRUTH.get(word, "I cannot tell.") or "None.")


@pytest.fixture
def server():
    with closing(Server()) as running:
        running.reply = knows
        yield running


@pytest.fixture
def answerer(stored, server, tmp_path):
    def answerer(**changes):
        (tmp_path / "types.txt").write_text("PER: a person\nGPE: a city or a country\n")
        given = {"writer.url": server.url, "writer.model": "model"} | changes
        return answerer_for(stored, str(tmp_path / "types.txt"), {key: value for key, value in given.items() if value})

    return answerer


def test_a_model_that_beats_the_vote_answers_and_is_paid_once(stored, server, answerer, caplog):
    trial, answers = answer_by_model(stored, answerer(), ASKED, DEV)
    assert trial == Trial(12, 12, 4, 8, 100.0, 40.0)
    expected = [each._replace(type=name, by_model=True) for each, name in zip(ASKED, TRUTH.values(), strict=False)]
    assert stored_answers(stored.root, TYPES) == answers == expected
    assert "1 of the model's requests gave no answer" in caplog.text
    assert {body["temperature"] for body in server.bodies} == {0}
    answer_by_model(stored, answerer(), ASKED, DEV)
    assert len(server.bodies) == len(DEV) + len(ASKED)


def test_a_model_that_does_not_is_sent_nothing_more(stored, server, answerer):
    server.reply = lambda *_: completion("GPE")
    trial, answers = answer_by_model(stored, answerer(), ASKED, DEV)
    assert (trial.is_won, answers, stored_answers(stored.root, TYPES), len(server.bodies)) == (False, [], [], len(DEV))


def test_a_model_that_thinks_is_given_room(stored, server, answerer):
    def thinks(number, body):
        return knows(number, body) if body["max_tokens"] > 1000 else completion("<think>PER\n", "length")

    server.reply = thinks
    assert answer_by_model(stored, answerer(), ASKED, DEV)[0].model_right == len(DEV)


def test_what_is_missing_is_named_before_any_text_is_sent(stored, server, answerer):
    with pytest.raises(InputError, match="names no served model"):
        answerer(**{"writer.model": None})
    with pytest.raises(InputError, match="--set seed: review takes only"):
        answerer(seed=1)
    with pytest.raises(InputError, match="doubts no span of dev"):
        answer_by_model(stored, answerer(), ASKED, [])
    (stored.gold / "dev-00000.parquet").delete()
    with pytest.raises(InputError, match="has no dev set"):
        answerer()
    assert server.bodies == []


@pytest.mark.parametrize(
    ("outcomes", "is_won"),
    [
        ({("PER", None, "PER"): 5}, True),
        ({("PER", None, "PER"): 4}, False),
        ({("PER", None, "PER"): 30, ("PER", "PER", None): 25}, False),
        ({("PER", None, "PER"): 40, ("PER", "PER", None): 20}, True),
        ({(None, "PER", None): 70, ("PER", "PER", None): 30}, False),
        ({("PER", "PER", "PER"): 50}, False),
    ],
)
def test_neither_luck_nor_always_none_wins_the_trial(outcomes, is_won):
    """Each outcome is the truth, the vote's type and the model's."""
    rows = [row for row, times in outcomes.items() for _ in range(times)]
    dev = [(asked("Ann", 0, 1, vote), truth) for truth, vote, _ in rows]
    assert Trial.of(dev, [asked("Ann", 0, 1, model) for *_, model in rows]).is_won == is_won


def test_a_prompt_marks_the_span_in_place_and_hides_the_guess():
    answerer = Answerer(None, {"PER": "a person", "GPE": "a city", "ORG": "a firm"}, Precedents(GOLD))
    prompt = answerer.prompt(QUESTIONS[0])
    assert prompt.endswith("Sentence: Ann left [[Lima]], at last.\nType:")
    assert 'GPE: a city (such as "Lima")' in prompt and "She ate [[lima]] beans.\nType: NONE" in prompt
    assert prompt == answerer.prompt(QUESTIONS[0]._replace(type="PER"))
    assert answerer.prompt(asked("[[Ann]] left", 1, 2, None)).endswith("[[Ann]] <<left>>\nType:")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("PER", "PER"),
        (" **PERpart**.\r\n", "PERpart"),
        ("Type: per", "PER"),
        ('The correct answer is "cell line".', "cell line"),
        ("<think>none\nPER?</think>\n\nNO_ENTITY", None),
        ("none", "none"),
        ("PER (not PERpart), since it is whole", "PER"),
        ("Let me see.\nAnswer: `DNA`", "DNA"),
        ("dna", "dna"),
        ("Dna", ...),
        ("It is not a PER.", ...),
        ("It is not of type PER.", ...),
        ("It isn't of type PER.", ...),
        ("No entity of type DNA", ...),
        ("No entity.", None),
        ("PER or DNA", ...),
        ("PER: no\nDNA: yes", ...),
        ("PER: no\nperpart: yes", ...),
        ("PERSON", ...),
        ("", ...),
    ],
)
def test_a_reply_counts_only_if_it_names_one_type(reply, expected):
    types = dict.fromkeys(["PER", "PERpart", "cell line", "DNA", "dna", "none"], "")
    answer = Answerer(None, types, Precedents([])).read(QUESTIONS[0], reply)
    assert (answer.type if answer else ...) == expected


@pytest.mark.parametrize("layout", ["{}: {}", "{}\t{}", '"{}","{}"', '{} = "{}"', "{} – {}", "{} {}"])
def test_descriptions_are_read_as_users_write_them(tmp_path, layout):
    described = {"PER": "a person: real, or not", "PER part": "a word with a name in it"}
    lines = ["# ours", "", *(layout.format(*pair) for pair in described.items())]
    (tmp_path / "types").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert read_descriptions(str(tmp_path / "types"), list(described)) == described


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PER: a person", "types: has no line for GPE"),
        ("PER: a person\nPERSON: the same", "types:2: expected one of PER, GPE"),
        ("PER:\nGPE: a city", "types:1: expected"),
        ("PER: a person\nPER: a man", "types:2: 'PER' is described twice"),
    ],
)
def test_a_bad_description_is_named(tmp_path, text, message):
    (tmp_path / "types").write_text(text)
    with pytest.raises(InputError, match=message):
        read_descriptions(str(tmp_path / "types"), TYPES)
