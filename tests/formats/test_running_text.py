"""Where the sentences of prose end."""

import random
import re
import textwrap
from collections import Counter
from itertools import accumulate

import pytest

from cnl_ray import formats
from cnl_ray.core.splitting import Splitter
from tests.formats.corpus import read, save
from tests.shared_files import shared

PROSE = [
    "The harbour office opened late on the day that the ferry came back from the yard in Riga.",
    "Nobody on the quay had been told about the well-known delay, least of all the cook from Graz.",
    "Mia Kask counted the crates twice and wrote to the owners of the line before noon.",
]


def squeezed(sentences):
    return ["".join("".join(getattr(s, "tokens", s)).split()) for s in sentences]


@pytest.mark.parametrize(
    "sentences",
    [
        ['He was 6" tall.', "She left.", '"Go," he said.', "It rained."],
        ["“It is late.", "Go home!” she said.", '"No."', "Then he (the cook left.", "So did (some) others."],
        ["The boys' dog left.", "It is Tom's.", "'Go,' he said."],
        ["It lacked IκBα.", "p65 was absent.", "mRNA rose, e.g. p50 did.", "c-Jun fell in E. coli (Fig. 2)."],
        ["« Oui. »", "Il part.", "« Non. »"],
        ["他说：“你好。”", "「好。」", "她走了。"],
    ],
)
def test_marks_and_small_letters_hide_no_end(sentences, tmp_path):
    assert squeezed(formats.read_text(save(tmp_path / "a.txt", " ".join(sentences)))) == squeezed(sentences)


@pytest.mark.parametrize("mark", [". . .", ",", ". . . ."])
def test_a_stray_mark_does_not_make_a_line_tokenised(mark, tmp_path):
    text = save(tmp_path / "a.txt", f"Ann flew to Paris, France. She waited {mark} and met Bob in Rome.")
    first, *_, last = formats.read_text(text)
    assert (first.tokens[3:], last.tokens[-2:]) == (("Paris", ",", "France", "."), ("Rome", "."))


@pytest.mark.parametrize("width", [48, 60, 72, 100])
@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r\n\r\n"])
@pytest.mark.parametrize("tokenised", [False, True])
def test_wrapped_paragraphs(width, gap, tokenised, tmp_path):
    paragraph = textwrap.fill(re.sub("(?=[,.])", " " * tokenised, " ".join(PROSE)), width)
    text, expected = gap.join(["A Title", paragraph, paragraph]), squeezed(["A Title", *PROSE, *PROSE])
    found = list(formats.read_text(save(tmp_path / "a.txt", text)))
    assert squeezed(found) == expected and "well-known" in found[2].tokens
    assert squeezed(read(save(tmp_path / "a.jsonl", [{"text": text, "label": []}]))[0]) == expected


@pytest.mark.parametrize(
    "lines",
    [PROSE, [line.lower()[:-1] for line in PROSE], [line[:-1] for line in PROSE] + ["The end."]],
    ids=["sentences", "a transcript", "headlines"],
)
def test_lines_of_one_length_need_not_be_wrapped(lines, tmp_path):
    assert squeezed(formats.read_text(save(tmp_path / "a.txt", "\n".join(lines)))) == squeezed(lines)


def edges(pieces):
    return [0, *accumulate(map(len, squeezed(pieces)))]


@pytest.mark.parametrize("corpus", ["litbank", "genia"])
@pytest.mark.parametrize("tokenised", [False, True])
def test_a_real_corpus_wrapped_at_72_columns(corpus, tokenised, tmp_path):
    train, test = (read(shared(f"data/{corpus}/{name}.jsonl"))[0] for name in ("train-200", "test"))
    natural = [re.sub(r" (?=-[A-Za-z])|(?<=[A-Za-z]-) (?!and |or |to )", "", "".join(formats.spaced(s))) for s in test]
    lines = [" ".join(s.tokens) for s in test] if tokenised else natural
    text = "\n\n".join(textwrap.fill(" ".join(lines[at : at + 6]), 72) for at in range(0, len(lines), 6))
    anew = Splitter.learn(Counter(token for s in train for token in s.tokens)).split_anew
    found = list(formats.read_text(save(tmp_path / "a.txt", text), split_anew=anew))

    right = len(set(edges(found)) & set(edges(test)))
    words = set(edges(token for s in found for token in s.tokens))
    spans = [
        {first + edges(s.tokens)[at] for at in entity[:2]}
        for s, first in zip(test, edges(test), strict=False)
        for entity in s.entities
    ]
    ends, precision, on_edges = right / len(test), right / len(found), sum(map(words.issuperset, spans)) / len(spans)
    print(f"{corpus}: {ends:.1%} of ends found, {precision:.1%} of those found are right, {on_edges:.1%} on edges")
    assert ends >= 0.9 and precision >= 0.9 and on_edges >= 0.98


@pytest.mark.parametrize("seed", range(5))
def test_utterances_of_like_length_stay_one_a_line(tmp_path, seed):
    rng, words = random.Random(seed), ["show", "me", "flights", "from", "the", "harbour", "to", "town", "on", "monday"]
    lines = [" ".join(rng.choices(words, k=rng.randint(9, 12))) for _ in range(15)] + ["is there a later one?"]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    assert len(list(formats.read_text(str(tmp_path / "text.txt")))) == len(lines)
