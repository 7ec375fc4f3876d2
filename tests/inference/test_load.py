"""The loaded object, and its offsets."""

import json
import pickle
import runpy
import socket
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnl_ray
from cnl_ray import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.voting import Span, labelled
from cnl_ray.inference.labeller import Labeller
from tests.shipped import documented
from tests.tiny import EXAMPLE, example

STORED = Path(__file__).resolve().parents[1] / "fixtures" / "version-1" / "cpu"
GOLD = [sentence for sentence in example("train") if sentence.entities][:20]
TEXTS = [" ".join(sentence.tokens) for sentence in GOLD]
UNSEEN = "\ufeff\u200b\ud83d"
PIECES = "Ann Ann's don't NF-AT-binding Dr. . , \" ( 3.5 北京 大使馆。 ที่นี่ e\u0301 \u0301".split()  # noqa: SIM905
PIECES += ["😀", "👩\u200d👩\u200d👧", "🇩🇪", *UNSEEN]
PIECES += [" ", "  ", "\r\n", "\n\n", "\r", "\t", "\xa0", "\u3000", "\u2028", "\x1f"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join)
CORPORA = ["Ann 's do n't NF-AT -binding Dr.", "北 京", "北京 大使馆"]
splitters = st.sampled_from([None, *(Splitter.learn(Counter(words.split())) for words in CORPORA)])


@pytest.fixture(scope="module")
def model(shipped):
    return cnl_ray.load(shipped)


@given(texts, splitters)
@settings(max_examples=400, deadline=None)
def test_every_token_is_found_where_it_stands(text, splitter):
    tokens = []

    def every_token(sentences):
        for sentence in sentences:
            tokens.extend(sentence.tokens)
            yield labelled(sentence, [Span(1.0, at, at + 1, ("X",)) for at in range(len(sentence.tokens))])

    found = Labeller(every_token, splitter)(text)
    assert [text[each.start : each.end] for each in found] == [each.text for each in found] == tokens
    visible = [at for at, character in enumerate(text) if not character.isspace() and character not in UNSEEN]
    assert [at for each in found for at in range(each.start, each.end)] == visible


@given(texts, st.sampled_from(GOLD), st.sampled_from([" ", "  ", "\t", "\xa0 "]))
@settings(max_examples=60, deadline=None)
def test_a_models_entities_move_with_what_stands_before_them(model, before, sentence, space):
    alone, lead = space.join(sentence.tokens), before + " , \r\n\r\n"
    found = model(text := lead + alone)
    assert all(text[each.start : each.end] == each.text for each in found)
    moved = [(start - len(lead), end - len(lead), *rest) for start, end, *rest in found if start >= len(lead)]
    assert moved == model(alone)
    assert [(each.type, each.text.split()) for each in model(alone)] == [
        (each.type, each.text.split()) for each in model(sentence.tokens)
    ]


def test_tokens_get_the_entities_and_probabilities_of_predict(model, shipped):
    for sentence, predicted in zip(GOLD, cnl_ray.predict(shipped, GOLD, probabilities=True), strict=True):
        assert {each[:3]: each.probability for each in model(list(sentence.tokens))} == predicted.probabilities
    assert all(map(model, GOLD))


def test_many_and_threads_give_what_one_call_does(model):
    items = [*TEXTS, "", " \r\n", [], GOLD[0].tokens, GOLD[1], "\n".join(TEXTS * 30), TEXTS[0]]
    expected = list(map(model, items))
    assert list(model.many(iter(items))) == expected
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(model, items * 2)) == expected * 2


def test_texts_are_not_taken_for_tokens_nor_a_text_for_many(model):
    for wrong in (TEXTS, [["Ann"], ["Bob"]], None, b"Ann"):
        with pytest.raises(TypeError, match="many"):
            model(wrong)
    with pytest.raises(TypeError, match="call the model itself"):
        model.many("Ann left.")
    assert model(Sentence(("New York",))) is not None


@pytest.mark.parametrize("folder", [STORED, STORED / "models" / "tagger"])
def test_a_run_and_its_models_load_too(folder):
    found = list(cnl_ray.load(folder).many(GOLD))
    assert [tuple(each[:3] for each in own) for own in found] == [s.entities for s in cnl_ray.predict(folder, GOLD)]
    assert any(found)


def test_the_docs_example_runs(model, shipped, monkeypatch, capsys):
    monkeypatch.chdir(shipped.parent)
    exec(documented(".many(", TEXTS[0]), {})
    assert capsys.readouterr().out.splitlines()[:-2] == [f"{each.type} {each.text}" for each in model(TEXTS[0])] != []


def test_the_spacy_component_fills_spans_and_is_saved_with_its_pipeline(model, shipped, tmp_path):
    spacy = pytest.importorskip("spacy")
    import cnl_ray.spacy_component  # noqa: F401  test_installed.py finds it by its entry point

    nlp = spacy.blank("en")
    nlp.add_pipe("cnl_ray", config={"model": str(shipped)})
    nlp.to_disk(tmp_path)
    copies = spacy.load(tmp_path), pickle.loads(pickle.dumps(nlp))
    texts = ["😀\r\n\r\n" + text for text in TEXTS] + [""]
    for text, *docs in zip(texts, map(nlp, texts), *(own.pipe(texts) for own in copies), strict=True):
        for spans in (doc.spans["sc"] for doc in docs):
            found = zip(spans, spans.attrs["scores"], strict=True)
            assert [(s.start_char, s.end_char, s.label_, s.text, score) for s, score in found] == model(text)


@pytest.mark.slow
def test_the_docs_deployment_answers_over_http(model, shipped, local_ray):
    serve = pytest.importorskip("ray.serve", reason="needs ray[serve]")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    exec(documented("serve.deployment").replace('"recogniser"', repr(str(shipped))), names := {"__name__": "__main__"})
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    try:
        serve.run(names["app"])
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/", json.dumps({"text": TEXTS[0]}).encode(), 60) as answer:
            assert json.load(answer) == [each._asdict() for each in model(TEXTS[0])] != []
    finally:
        serve.shutdown()


def test_the_benchmark_runs(shipped):
    measure = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "predict.py"))["measure"]
    result = measure(str(shipped), str(EXAMPLE / "test.jsonl"), str(STORED), 8, 1)
    assert result["times_as_fast_as"].keys() == {"pipeline", "pipeline in bf16", "vote"}
    assert min(result["sentences_per_cpu_second"].values()) > 0 < result["one_sentence_over_the_bare_session"]
