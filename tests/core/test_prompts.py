from collections import Counter

import pytest

from cnl_ray.core.prompts import request, sentences_in
from tests.core.sentences import sentence

ANN = sentence("Ann left {early} .", (0, 1, "PER"))
SHIP = sentence("The Lima ferry sank .", (0, 3, "VEH"), (1, 2, "GPE"))


def test_a_prompt_shows_gold_and_asks_for_a_rare_type_and_for_nesting():
    types = Counter(PER=1000, GPE=1000, VEH=1)
    text = request(ANN, [ANN, SHIP], 6, types, lambda each: " ".join(each.tokens), 0)
    assert 'Ann left {early} .\nEntities: "Ann" (PER)' in text
    assert "Write 6 new sentences" in text
    assert "of the type VEH" in text
    assert "of the type GPE inside one of VEH" in text


@pytest.mark.parametrize(
    "answer",
    [
        "Bob left.\n3.5 tonnes sank.",
        "Sure! Here are two sentences:\r\n\r\n1. Bob left.\r\n2) 3.5 tonnes sank.",
        '<think>\nWho?\n</think>\n```text\n- "Bob left."\n* 3.5 tonnes sank.\n```',
        '## Sentences\nSentence 1: **Bob** (PER) left.\nEntities: "Bob" (PER)\n---\n3.5 tonnes sank.',
    ],
)
def test_an_answer_is_read_without_its_trimmings(answer):
    assert sentences_in(answer, ["PER", "a(b"]) == ["Bob left.", "3.5 tonnes sank."]


def test_an_ordinal_is_no_number_of_a_list():
    assert sentences_in("1. Ann kam.\n2. 1. FC Union stieg auf.", ["PER"]) == ["Ann kam.", "1. FC Union stieg auf."]
    assert sentences_in("Ann kom.\n3. maj kom Bo.", ["PER"]) == ["Ann kom.", "3. maj kom Bo."]
