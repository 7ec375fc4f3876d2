from cnl_ray.answering.desk import keys_for
from cnl_ray.answering.precedents import Precedents
from cnl_ray.run.answers import stored_answers
from tests.answering.material import GOLD, QUESTIONS, TYPES, asked


def test_keys_recall_their_types_and_never_clash():
    assert keys_for(["PER", "PERpart", "EVENT", "人名"]) == {"PER": "p", "PERpart": "r", "EVENT": "e", "人名": "1"}
    keys = list(keys_for([f"type {number}" for number in range(63)]).values())
    assert len(set(keys[:61])) == 61 and "0" not in keys and keys.count("") == 2


def test_precedents_are_the_same_words_and_then_entities_that_share_one():
    def found(question, gold=GOLD):
        return [(each.example[1:4], each.times, each.is_exact) for each in Precedents(gold).of(question.span)]

    assert found(QUESTIONS[0]) == [((3, 4, "GPE"), 2, True), ((2, 3, None), 1, True), ((0, 4, "PER"), 1, False)]
    assert found(QUESTIONS[1]) == [((0, 4, "PER"), 1, False)]
    assert found(asked("to the mayor", 1, 3, None))[0] == ((0, 2, None), 1, True)
    assert found(QUESTIONS[2]) == found(asked("the stranger", 0, 2, None), GOLD * 11) == []


def test_a_question_that_a_moved_bound_has_answered_is_not_asked(serve, root):
    wider = QUESTIONS[1]._replace(start=1)
    desk = serve([QUESTIONS[1], wider, QUESTIONS[2]]).desk
    desk.answer(1, 4, "PER")
    assert desk.question == QUESTIONS[2]
    assert stored_answers(root, TYPES) == [QUESTIONS[1]._replace(type=None), wider]
