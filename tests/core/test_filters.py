import pytest

from cnl_ray.core.filters import has_loop, is_balanced, leaks_marker, text_key
from cnl_ray.core.template import labelled_words
from tests.core.sentences import sentence


def test_copies_share_a_key_whatever_their_case_punctuation_and_splitting():
    key = text_key(["Ann", "did", "n't", "go", "."])
    assert key == text_key(["ann", "didn't", "GO", "!"])
    assert key != text_key(["Ann", "did", "go", "."])
    assert text_key(["北", "京"]) != text_key(["上", "海"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("मोना", "मीना"),
        ("มี", "มา"),
        ("CD4+ T cells", "CD4- T cells"),
        ("CD4- T cells", "CD4 T cells"),
        ("ER- tumours", "ER tumours"),
        ("p < 0.05", "p > 0.05"),
        ("1.5 mg", "15 mg"),
        ("at -5", "at 5"),
        ("$ 5", "£ 5"),
        ("5 %", "5"),
        ("C#", "C"),
    ],
)
def test_marks_and_signs_tell_sentences_apart(one, other):
    assert text_key(one.split()) != text_key(other.split())


@pytest.mark.parametrize(
    ("one", "other"),
    [("caf\u00e9", "cafe\u0301"), ("CD4 − T", "CD4- T"), ("`` No , '' he said", "“No,” he said"), ("１２", "12")],
)
def test_another_spelling_of_the_same_characters_does_not(one, other):
    assert text_key(one.split()) == text_key(other.split())


def test_keys_fit_a_signed_64_bit_column():
    assert all(-(2**63) <= text_key([str(number)]) < 2**63 for number in range(50))


@pytest.mark.parametrize("text", ["a <mask> b", "</s>", "<unk>", "<extra_id_3>", "<I-FAC+B-GPE>", "caf\ufffd", "a\x00"])
def test_markers_and_broken_characters_are_found(text):
    assert leaks_marker(text)


@pytest.mark.parametrize("text", ["p < 0.05 and n > 3", "a mask", "B-cells in 北京"])
def test_plain_text_holds_no_marker(text):
    assert not leaks_marker(text)


@pytest.mark.parametrize(
    ("text", "entities", "loops"),
    [
        ("it was Very very very good", [], True),
        ("he ran and he ran and fell", [], True),
        ("one of the a one of the b one of the c", [], True),
        ("at the end of it all he said at the end of it", [], True),
        ("Ann Ann left", [(0, 1, "PER")], True),
        ("Bora Bora is far", [(0, 2, "LOC")], False),
        ("one of the cats saw one of the dogs", [], False),
        ("Hello", [], False),
    ],
)
def test_loops(text, entities, loops):
    assert has_loop(labelled_words(sentence(text, *entities))) == loops


@pytest.mark.parametrize(
    ("text", "balanced"), [("a", True), ("( a [b] ) {c}", True), ("( a", False), (") (", False), ("( [ ) ]", False)]
)
def test_brackets(text, balanced):
    assert is_balanced(text.split()) == balanced


@pytest.mark.parametrize("text", ["“ No , ” he said", "„ Nein “ , sagte er", "” Nej ”", "» Nein «", '" No "', "it ’s"])
def test_paired_quotes_are_balanced(text):
    assert is_balanced(text.split())


@pytest.mark.parametrize("text", ["“ No , he said", "“ No , “ he said", "” No “", '" No', "„ Nein", "「 はい"])
def test_a_stray_quote_is_unbalanced(text):
    assert not is_balanced(text.split())


@pytest.mark.parametrize(("text", "loops"), [("他的爸爸在北京", False), ("他的爸爸爸在", True), ("在北京北京", True)])
def test_a_doubled_character_is_no_loop(text, loops):
    assert has_loop(labelled_words(sentence(" ".join(text))), by_character=True) == loops
