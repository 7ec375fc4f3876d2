import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnl_ray import formats
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.formats import sentence_starts
from tests.core.sentences import quick
from tests.shared_files import shared

ENGLISH = "Mr. Lee 's well-known dog did n't bark , ( sadly ) . It ran ."


def learn(corpus):
    return Splitter.learn(Counter(corpus.split()))


@pytest.mark.parametrize(
    ("corpus", "text", "expected"),
    [
        (ENGLISH, "Ann's cat wasn't here.", "Ann 's cat was n't here ."),
        (ENGLISH, "(Mr. O'Neil, too)...", "( Mr. O'Neil , too ) ..."),
        (ENGLISH, "At 10:30, 1,250 paid 3.5.", "At 10:30 , 1,250 paid 3.5 ."),
        (ENGLISH, "a half-baked IL-2 plan", "a half-baked IL-2 plan"),
        ("a well - known dog", "a half-baked plan", "a half - baked plan"),
        ("Lee's dog didn't bark .", "Ann's cat wasn't here.", "Ann's cat wasn't here ."),
        ("l' eau d' ici .", "l'avion d'Anne.", "l' avion d' Anne ."),
        ("我 在 北 京 。", "他用iPhone去上海。", "他 用 iPhone 去 上 海 。"),
        ("我 在 北京 。", "他 去 上海。", "他 去 上海 。"),
        ("我 在 北京 大学 。", "他去了北京的大学。", "他 去 了 北京 的 大学 。"),
        ("中华人民共和国 北京 大学 校长", "他说，北京大学校长。", "他 说 ， 北京 大学 校长 。"),
        ("中华人民共和国 手机", "王芳在2019年买iPhone手机", "王 芳 在 2019 年 买 iPhone 手机"),
        ("我 在 北京 。", "上海", "上海"),
        (ENGLISH, "see " + "a/" * 1500, "see " + "a/" * 1500),
    ],
)
def test_text_is_split_as_the_corpus_is(corpus, text, expected):
    assert learn(corpus).split(text) == expected.split()


@quick
@given(st.text("an'ts’-.,(1 \n北", max_size=20))
def test_splitting_loses_nothing_and_makes_no_empty_token(text):
    tokens = learn(ENGLISH + " l' 北").split(text)
    assert all(tokens)
    assert "".join(tokens) == "".join(text.split())


def stored(splitter):
    return Splitter.from_json(json.loads(json.dumps(splitter.to_json())))


PIECES = ["a", "Mr", "l'", "'s", "n't", ".", "-", "/", "(", "1", "北", "京", "ー", "-bound", "AT"]
WORDS = st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), max_size=12)


@settings(max_examples=500, deadline=None, derandomize=True, database=None)
@given(WORDS, st.data())
def test_a_stored_splitter_splits_as_the_learnt_one(words, data):
    learnt = Splitter.learn(Counter(words))
    text = "".join(data.draw(st.lists(st.sampled_from([*words, *PIECES, " "]), max_size=8)))
    sentence = Sentence([text, "."], spaces=(False, False))
    assert stored(learnt).split(text) == learnt.split(text)
    assert stored(learnt).split_anew(sentence) == learnt.split_anew(sentence)
    assert stored(learnt).to_json() == learnt.to_json()


def test_a_stored_splitter_holds_no_word_and_digests_only_of_exceptions():
    corpus = "Mrs. Kask met Tamm , of Kask&Tamm & Sons , & 北京 . . ."
    kept = learn(corpus).to_json()
    assert not any(word in json.dumps(kept, ensure_ascii=False) for word in ("Mrs", "Kask", "Tamm", "Sons", "北"))
    assert len(kept["known"]) == 3
    assert set(kept["known"]).isdisjoint(learn(corpus + " Riga").to_json()["known"])
    assert stored(learn(corpus)).split("Mrs. Ilves, Kask&Tamm.") == ["Mrs.", "Ilves", ",", "Kask&Tamm", "."]


def detokenise(tokens):
    text = re.sub(r" (?=[,.;:!?)\]”]+(?: |$)|(?:n['’]t|['’](?:s|d|m|ll|re|ve))(?: |$))", "", " ".join(tokens))
    return re.sub(r"(?<=[(\[“]) ", "", text)


@pytest.mark.parametrize("corpus", ["litbank", "genia"])
def test_unseen_prose_is_split_as_a_real_corpus_is(corpus):
    train, test = (
        [json.loads(line)["tokens"] for line in shared(f"data/{corpus}/{name}").read_bytes().splitlines()]
        for name in ("train-200.jsonl", "test.jsonl")
    )
    splitter = Splitter.learn(Counter(token for tokens in train for token in tokens))

    def share_right(split):
        return sum(split(detokenise(tokens)) == tokens for tokens in test) / len(test)

    assert share_right(str.split) < 0.1
    assert share_right(splitter.split) > 0.85


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (" He left. Then", " He left."),
        (" He left.", None),
        (" It rose by 2.5 times, i.e. more", None),
        (" Mr. Lee met J. Doe. They", " Mr. Lee met J. Doe."),
        (" “Go!” she said. “Now", " “Go!” she said."),
        (" “Go.” He", " “Go.”"),
        (" 2. It rains. So", " 2. It rains."),
        (" Sie fuhr am 23. April los. Dann", " Sie fuhr am 23. April los."),
        (" She met Dr. Lee. He", " She met Dr. Lee."),
        (" A heading\n\n", " A heading"),
        ("\n\nIt was", None),
        ("他走了。她", "他走了。"),
    ],
)
def test_the_first_sentence_ends_once_the_second_begins(text, first):
    end = Splitter.learn(Counter(["Mr.", "."])).first_sentence_end(text, sentence_starts)
    assert (end and text[:end]) == first


@pytest.mark.parametrize(
    "first", ["В 1990 г. А. С. Пушкин жил на ул. Ленина.", "Han bor på Skt. Hans Torv.", "Vive en la Avda. España."]
)
def test_no_sentence_ends_in_a_name_of_another_language(first):
    assert sentence_starts(f"{first} {first}") == {0, len(first) + 1}


def test_running_text_is_split_anew_like_the_corpus_and_tokens_are_not(tmp_path):
    anew = Splitter.learn(Counter(["北京", "大学", "的", "学生", "n't"])).split_anew
    (tmp_path / "text.txt").write_text("北京大学的学生 isn't here.", encoding="utf-8")
    (tmp_path / "tokens.jsonl").write_text('{"tokens": ["北", "京"], "spaces": [false, false]}', encoding="utf-8")
    (text,), (tokens,) = (
        formats.read_text(str(tmp_path / name), split_anew=anew) for name in ("text.txt", "tokens.jsonl")
    )
    assert text.tokens == ("北京", "大学", "的", "学生", "is", "n't", "here", ".")
    assert "".join(formats.spaced(text)) == "北京大学的学生 isn't here."
    assert tokens.tokens == ("北", "京")
    for name, alone in (("text.txt", text), ("tokens.jsonl", tokens)):  # as the job reads them
        assert list(formats.map_text(list, str(tmp_path / name), None, formats.Problems(), map, anew)) == [[alone]]


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [
        ("an IL-2 -induced DNA-binding T-cell .", "NF-AT -binding , DNA-binding , long-lived TGF-beta ."),
        ("an IL-2-induced T-cell .", "NF-AT-binding , DNA-binding , long-lived TGF-beta ."),
    ],
)
def test_running_text_parts_a_suffix_from_a_name_where_the_corpus_does(corpus, expected):
    text = Sentence(["NF-AT-binding, DNA-binding, long-lived TGF-beta", "."], spaces=(False, False))
    assert list(stored(learn(corpus)).split_anew(text).tokens) == expected.split()
