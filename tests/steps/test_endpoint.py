"""A writer behind an endpoint."""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import transformers

import cnl_ray
from cnl_ray import InputError, JobError
from cnl_ray.cli import main
from cnl_ray.config import resolve
from cnl_ray.files import Location
from cnl_ray.inputs import survey
from cnl_ray.models.generators import endpoint
from cnl_ray.steps.ask import Ask, is_unanswered
from tests.faults.sandbox import wait_until
from tests.runs import contents, opened, rows, steps_run
from tests.steps.servers import SENTENCES, Server, completion, works
from tests.tiny import as_arguments, build_instructed, example, tiny_settings, write_corpus

KEY = "sk-never-to-be-shown"
SOURCES = len(example("train"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("CNL_RAY_WRITER_KEY", raising=False)
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE", 0.002)
    with closing(Server()) as running:
        yield running


def gold_only(models, folder, **changes):
    folder.mkdir()
    (folder / "config.toml").write_text(resolve(tiny_settings(models, **changes)).to_toml())
    settings, steps, space = opened(folder)
    steps["gold"].started(space)(survey(settings.data, settings.seed))
    return folder


@pytest.fixture
def begun(models, tmp_path):
    """A run as far as its gold, which is all that the writer reads."""
    return gold_only(models, tmp_path / "run")


def served(url, **changes):
    return {"writer__url": url, "writer__model": "/served/model", "writer__samples": 3} | changes


def ask(run, url, **changes):
    _, steps, space = opened(run, **served(url, resources__request_seconds=1) | changes)
    steps["write"].started(space)(None)
    return rows(run / "work/write")


@pytest.mark.slow
def test_a_job_labels_what_the_server_writes_and_keeps_the_key_to_itself(run, models, server, capsys):
    changes = {"tagger__epochs": 25, "generation__plain": 0, "generation__fused": 0, "selection__max_doubt": 9.0}
    settings = tiny_settings(models, **served(server.url), **changes)
    arguments = ["augment", "--out", str(run), *as_arguments(settings | {"harvest.sentences": 0})]
    assert main([*arguments, "--dry-run"]) == 0
    assert f"{SOURCES} requests would go" in capsys.readouterr().out
    assert not server.bodies

    server.reply = lambda number, body: (400, "not now") if number == 5 else works(number, body)
    assert main(arguments) == 0
    assert sum(map(is_unanswered, rows(run / "candidates"))) == 3
    assert cnl_ray.augment(out=run, dry_run=True)["unanswered"] == 1
    assert steps_run(cnl_ray.augment(out=run))[0] == "write"
    server.bodies = [body for body in server.bodies if body["max_tokens"] > 100]  # without the probe after a failure
    assert (len(server.bodies), server.keys) == (SOURCES + 1, {f"Bearer {KEY}"})
    written = [row for row in rows(run / "candidates") if row["strategy"] == "continuation"]
    assert Counter("".join(row["tokens"]) for row in written) == {text.replace(" ", ""): SOURCES for text in SENTENCES}
    assert any(row["entities"] and not row["reason"] for row in written)
    assert KEY not in str(capsys.readouterr())
    assert not [name for name, data in contents(run).items() if KEY.encode() in data]
    sent = "".join(body["messages"][0]["content"] for body in server.bodies).replace(" ", "")
    shown = {split: ["".join(each.tokens) in sent for each in example(split)] for split in ("train", "dev", "test")}
    assert all(shown["train"]) and not any(shown["dev"] + shown["test"])


@pytest.mark.parametrize(("fault", "message"), [("down", "no server answers"), ("key", "refuses the key")])
def test_preflight_refuses_before_anything_is_written(run, models, server, fault, message):
    server.listing, before = 401, contents(run)
    if fault == "down":
        server.close()
    with pytest.raises(InputError, match=message) as caught:
        cnl_ray.augment(out=run, settings=tiny_settings(models, **served(server.url)))
    assert KEY not in str(caught.value)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, f"wrong key {KEY}"), "refuses the key in OPENAI_API_KEY"),
        ((404, "{}"), "has no model '/served/model'"),
        ((429, '{"error": {"code": "insufficient_quota"}}'), "insufficient_quota"),
        ((429, "{}"), "throttles every request"),
        ((307, ""), "HTTP 307"),
        ((200, "<html>"), "no chat completion"),
        ((200, '{"choices": []}'), "no chat completion"),
        (None, "no answer came in 1 s"),
    ],
)
def test_a_server_that_never_works_is_named_after_a_few_requests(begun, server, reply, message):
    server.reply = lambda *_: reply
    with pytest.raises(InputError, match=message) as caught:
        ask(begun, server.url)
    assert KEY not in str(caught.value)
    assert len(server.bodies) <= 6
    assert not rows(begun / "work/write")


@pytest.mark.parametrize("answered", [0, 3])
def test_a_server_that_answers_nothing_but_trivial_requests_ends_the_job(begun, server, answered):
    server.reply = lambda n, body: works(n, body) if n <= answered or body["max_tokens"] < 10 else (500, "too large")
    with pytest.raises(JobError if answered else InputError, match=r"5 requests in a row failed.*too large"):
        ask(begun, server.url, resources__requests=1)


def test_an_outage_loses_no_shard_and_a_rerun_pays_for_nothing_twice(begun, server):
    server.reply = lambda number, body: works(number, body) if number <= 30 else (503, "restarting")
    with pytest.raises(JobError, match=r"HTTP 503: restarting.*run the same command"):
        ask(begun, server.url)
    server.reply, answered, server.bodies = works, server.bodies[:30], []
    assert [row["reason"] for row in ask(begun, server.url)] == [None] * 3 * SOURCES
    assert len(server.bodies) == SOURCES - 30
    assert not [body for body in server.bodies if body in answered]
    shutil.rmtree(begun / "work/write")
    assert len(ask(begun, server.url)) == 3 * SOURCES
    assert len(server.bodies) == SOURCES - 30


def test_answers_of_thought_alone_end_the_job_and_are_asked_again(begun, server):
    server.reply = lambda *_: completion("<think>Let me see", "length")
    with pytest.raises(InputError, match=r"5 requests in a row failed.*reasoning"):
        ask(begun, server.url)
    server.reply = works
    assert {row["reason"] for row in ask(begun, server.url)} == {None}


@pytest.mark.parametrize(
    ("status", "listed", "warning"),
    [(200, "/served/model", ""), (200, "other", "only other"), (404, "", "/v1"), (403, "", "HTTP 403")],
)
def test_preflight_warns_of_a_list_of_models_without_ours(server, tmp_path, caplog, status, listed, warning):
    server.listing, server.models = status, listed and json.dumps({"data": [{"id": listed}]})
    options = resolve({"preset": "quick", "writer.url": server.url, "writer.model": "/served/model"})
    Ask("write", options, {}, []).preflight(Location.parse(tmp_path))
    assert warning in caplog.text and ("WARNING" in caplog.text) == bool(warning)
    assert KEY not in caplog.text


def test_requests_overlap_up_to_the_limit_and_pause_on_a_429(begun, server):
    def reply(number, body):
        time.sleep(0.02)
        return (429, "{}") if number == 10 else (500, "") if number % 7 == 0 else works(number, body)

    server.reply = reply
    assert {row["reason"] for row in ask(begun, server.url, resources__requests=3)} == {None}
    assert server.most_busy == 3
    assert server.times[20] - server.times[9] > 0.3  # as Retry-After asks


def test_odd_answers_to_some_requests_are_counted_rejects(begun, server):
    odd = {
        2: (400, "filtered"),
        5: completion(None),
        6: completion("Ann left.\nBob sta", "length"),
        9: completion("Ann left.\nBob sho", "content_filter"),
        7: completion("A \ud800 \0.\n" + "".join(f"w{n} " for n in range(200)) + "."),
    }
    server.reply = lambda number, body: odd.get(number) or works(number, body)
    written = ask(begun, server.url, resources__requests=1)
    rejects = Counter(row["reason"] for row in written if row["reason"])
    assert len(written) == 3 * SOURCES
    assert rejects == {"no_answer": 3 + 3 + 1 + 1, "filtered": 3, "unfinished": 1, "leaked_marker": 1, "too_long": 1}
    assert sum(map(is_unanswered, written)) == 3 + 3
    assert "HTTP 400: filtered" in {row["detail"] for row in written}


def test_english_is_rejected_from_a_corpus_in_another_language(begun, server):
    server.reply = lambda *_: completion("The mayor of Köln left early.\nDer Bürgermeister von Köln ging früh.")
    written = ask(begun, server.url, language="de", writer__samples=2)
    assert [row["reason"] for row in written] == ["wrong_language", None] * SOURCES


def test_a_server_that_wants_the_newer_name_for_the_length_gets_it(begun, server):
    server.reply = lambda n, body: (400, "Use max_completion_tokens") if "max_tokens" in body else works(n, body)
    assert {row["reason"] for row in ask(begun, server.url)} == {None}
    assert len(server.bodies) == SOURCES + 1


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8000",
        "http://me:secret@localhost/v1",
        "http://localhost:port",
        "me:secret@localhost",
        "http://secret@localhost/v1",
        "http://localhost?code=secret",
        "http://localhost?api-version=1&code=secret",
    ],
)
def test_an_address_that_is_none_or_holds_a_secret_is_refused(url):
    with pytest.raises(InputError, match=r"setting writer\.url") as caught:
        cnl_ray.augment(settings={"writer.url": url, "writer.model": "any"})
    assert "secret" not in str(caught.value)


def test_a_version_and_further_fields_reach_the_server(begun, server):
    written = ask(begun, f"{server.url}?api-version=2025-04-01-preview", writer__extra='{"top_p": 0.9}')
    assert {row["reason"] for row in written} == {None}
    assert {path for path, _ in server.seen} == {"/v1/chat/completions?api-version=2025-04-01-preview"}
    assert {body["top_p"] for body in server.bodies} == {0.9}


@pytest.mark.parametrize("extra", ["top_p", "[1]", '{"stream": true}', '{"top_p": NaN}'])
def test_further_fields_are_a_json_object(extra):
    with pytest.raises(InputError, match=r"writer\.extra.*JSON object"):
        resolve({"preset": "quick", "writer.extra": extra})


@pytest.mark.slow
def test_a_real_server(models, writer_model, tmp_path):
    for library in ("fastapi", "uvicorn", "accelerate"):
        pytest.importorskip(library, reason="needs the extra `bench`, for `transformers serve`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    model = build_instructed(writer_model, tmp_path / "chat")
    # It has never seen an end token, and a model that ends no answer cannot be told from one lost in thought.
    full_stop = transformers.AutoTokenizer.from_pretrained(model).encode(" .", add_special_tokens=False)[-1]
    transformers.GenerationConfig(eos_token_id=full_stop, do_sample=True).save_pretrained(model)
    changes = {"writer__model": str(model), "writer__samples": 1}
    train = write_corpus(tmp_path / "train.jsonl", example("train")[:12])
    run = gold_only(models, tmp_path / "run", data__train=str(train))

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["env", "HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_UPDATE_CHECK=1", *command]) as process:
        try:
            wait_until(is_up, 180)
            written = ask(run, f"http://127.0.0.1:{port}/v1", resources__request_seconds=120, **changes)
        finally:
            process.kill()
    answers = [json.loads(file.read_text()) for file in run.glob("answers/*.json")]
    assert len(answers) == len(written) > 10
    assert all(answer["text"] for answer in answers)
