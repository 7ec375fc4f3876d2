import random

from hypothesis import given

from cnl_ray.core.mentions import MentionPool, cut_out, moved_context, replace
from cnl_ray.core.sentence import Entity
from tests.core.sentences import EMBASSY, quick, sentence, sentences


def test_outer_spans_stretch_and_later_ones_shift():
    varied = replace(EMBASSY, Entity(1, 2, "GPE"), sentence("New South Welsh", (0, 3, "GPE"), (2, 3, "LOC")))
    text = "The New South Welsh embassy in Paris thanked Ann Lee warmly ."
    assert varied == sentence(text, (0, 7, "FAC"), (1, 4, "GPE"), (3, 4, "LOC"), (6, 7, "GPE"))


def test_outer_spans_that_share_an_edge_shrink():
    gold = sentence("Ann Lee 's friend Bob Ray", (0, 6, "PER"), (0, 2, "PER"), (4, 6, "PER"))
    short = sentence("Cy", (0, 1, "PER"))
    varied = replace(replace(gold, Entity(4, 6, "PER"), short), Entity(0, 2, "PER"), short)
    assert varied == sentence("Cy 's friend Cy", (0, 4, "PER"), (0, 1, "PER"), (3, 4, "PER"))


@quick
@given(sentences())
def test_replacing_a_mention_with_itself_changes_nothing(gold):
    assert all(replace(gold, entity, cut_out(gold, entity)) == gold for entity in gold.entities)


def context(gold):
    return [token for i, token in enumerate(gold.tokens) if not any(e.start <= i < e.end for e in gold.entities)]


@quick
@given(sentences(["A", "B"]).filter(lambda gold: gold.entities), sentences(["A", "B"]))
def test_varying_keeps_the_context_and_brings_only_gold_mentions(gold, other):
    varied = MentionPool([gold, other]).vary(gold, random.Random(0))
    known = {(s.words(entity), entity.type) for s in (gold, other) for entity in s.entities}
    assert not varied.crosses
    assert context(varied) == context(gold)
    assert len(varied.outermost()) == len(gold.outermost())
    assert {(varied.words(entity), entity.type) for entity in varied.entities} <= known


def test_at_least_one_mention_is_replaced():
    pool = MentionPool([sentence("Cy", (0, 1, "PER"))])
    varied = pool.vary(sentence("Ann met Bob", (0, 1, "PER"), (2, 3, "PER")), random.Random(0), share=0)
    assert varied.tokens.count("Cy") == 1


def test_one_name_among_many_mentions_gets_half_the_draws():
    gold, rng = sentence("Ann left", (0, 1, "PER")), random.Random(0)
    pool = MentionPool([sentence(f"M{n}", (0, 1, "PER")) for n in range(500)], [sentence("Cy", (0, 1, "PER"))])
    assert 160 < sum(pool.vary(gold, rng).tokens[0] == "Cy" for _ in range(400)) < 240


def test_an_inner_mention_is_replaced_within_its_holder():
    gold, pool = (
        sentence("the Chinese embassy", (0, 3, "FAC"), (1, 2, "GPE")),
        MentionPool([sentence("Sri Lankan", (0, 2, "GPE"))]),
    )
    varied = {pool.vary(gold, random.Random(seed), inner=True) for seed in range(20)}
    assert varied == {gold, sentence("the Sri Lankan embassy", (0, 4, "FAC"), (1, 3, "GPE"))}


@quick
@given(sentences(["A", "B"]).filter(lambda gold: gold.entities), sentences(["A", "B"]))
def test_context_words_are_found_again_after_any_replacement(gold, other):
    varied = MentionPool([gold, other]).vary(gold, random.Random(0), inner=True)
    positions = [i for i in range(len(gold.tokens)) if not any(e.start <= i < e.end for e in gold.entities)]
    assert not varied.crosses
    assert [varied.tokens[i] for i in moved_context(positions, gold, varied)] == context(gold)
