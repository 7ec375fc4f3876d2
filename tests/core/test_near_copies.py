import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.core.near_copies import NearCopies
from tests.core.sentences import quick

HELD_OUT = "The mayor of Lisbon opened the new bridge on a wet Tuesday ."


@pytest.mark.parametrize(
    ("text", "is_near"),
    [
        ("the mayor of LISBON opened the new bridge, on a wet Tuesday", True),
        ("The mayor of Porto opened the new bridge on a wet Friday .", True),
        ("The mayor of Lisbon opened the bridge on a Tuesday .", True),
        (f"Nobody had expected much of that long and dreary week , but {HELD_OUT}", True),
        ("The mayor of Lisbon opened the new school after years of delay .", False),
        ("Tuesday wet a on bridge new the opened Lisbon of mayor The", False),
        ("He did not go .", False),  # too short to tell from chance
        ("She said that it was too late to ask them for anything more .", False),
    ],
)
def test_what_is_a_near_copy(text, is_near):
    originals = NearCopies(each.split() for each in (HELD_OUT, "He did not come .", "It was too late to ask"))
    assert bool(originals.copied(text.split())) == is_near


@quick
@given(st.integers(0, 40), st.integers(1, 20), st.integers(0, 6))
def test_a_long_piece_of_a_sentence_is_a_near_copy(start, length, added):
    whole = [f"w{place}" for place in range(60)]
    piece = whole[start : start + length] + ["other"] * added
    assert bool(NearCopies([whole]).copied(piece)) == (length >= max(10, 4 * added))


def test_a_script_without_spaces_is_compared_by_character_however_it_is_split():
    assert NearCopies([["北京大学", "今天", "开学", "了"]]).copied(list("北京大学明天开学了"))


@quick
@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=5, max_size=12), min_size=1, max_size=6), st.data())
def test_the_index_finds_all_that_a_comparison_with_each_would(originals, data):
    changed = list(originals[0])
    changed[data.draw(st.integers(0, len(changed) - 1))] = "z"
    index = NearCopies(originals)
    assert sorted(index.copied(changed)) == [
        place
        for place, words in enumerate(originals)
        if index._matches(words, changed, set(changed)) or index._is_piece(words, changed)
    ]
