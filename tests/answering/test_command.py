"""`cnl-ray review` on a stored run, with its own questions."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

import cnl_ray
from cnl_ray.answering.server import Server
from cnl_ray.cli import main
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.answers import read_answers, stored_answers
from tests.runs import contents
from tests.steps import servers

TYPES = ["PER", "GPE"]


def test_questions_go_to_a_file_that_comes_back_as_answers(stored, capsys):
    command, before = ["review", "cpu", "--count", "2", "--out", "our questions.jsonl"], contents(Path("cpu"))
    assert main(command) == 0
    assert f"{stored.command} --answers 'our questions.jsonl'" in capsys.readouterr().out
    records = list(map(json.loads, Path(command[-1]).read_text().splitlines()))
    assert records == cnl_ray.review("cpu", 2) and len(records) == 2
    Path(command[-1]).write_text("\n".join(json.dumps(record | {"type": "GPE"}) for record in records))
    assert main(command) == 2
    assert "exists already" in capsys.readouterr().err
    assert read_answers(Location.parse(command[-1]), TYPES) == [
        (tuple(record["tokens"]), record["start"], record["end"], "GPE", False) for record in records
    ]
    assert contents(Path("cpu")) == before


def test_the_test_set_that_evaluate_was_given_is_not_asked_about(stored):
    (asked,) = cnl_ray.review("cpu", 1)
    shards.write_rows([{"tokens": asked["tokens"], "entities": []}], shards.SENTENCES, stored.root / "given.parquet")
    stored.save_evaluation({}, "", "given.parquet")
    assert asked["tokens"] not in [question["tokens"] for question in cnl_ray.review("cpu", 100)]


def test_the_page_stores_answers_and_names_the_next_command(stored, capsys, monkeypatch):
    listening, activate = threading.Event(), Server.service_actions
    monkeypatch.setattr(Server, "service_actions", lambda server: (listening.set(), activate(server)))
    with ThreadPoolExecutor() as pool, httpx2.Client(trust_env=False) as client:
        code = pool.submit(main, ["review", "cpu", "--count", "2"])
        while not listening.wait(0.1):
            assert not code.done(), capsys.readouterr().err
        address = re.search(r"http://127\.0\.0\.1:\S+", capsys.readouterr().out)[0]
        try:
            question = client.post(address, json={"action": "view"}).json()["question"]
            client.post(address, json=question | {"action": "answer", "turn": 0, "type": "PER"})
        finally:
            client.post(address, json={"action": "finish"})
    assert code.result() == 0
    assert re.fullmatch(rf"1 answered and 0 skipped\.\n.*\n  {re.escape(stored.command)}\n", capsys.readouterr().out)
    assert [answer[1:] for answer in stored_answers(stored.root, TYPES)] == [
        (question["start"], question["end"], "PER", False)
    ]


def test_a_model_that_loses_its_trial_stores_nothing(stored, capsys):
    Path("types.txt").write_text("PER: a person\nGPE: a place\n")
    with closing(servers.Server()) as server:
        settings = ["--set", f"writer.url={server.url}", "--set", "writer.model=model"]
        assert main(["review", "cpu", "--by-model", "--types", "types.txt", *settings]) == 0
    assert server.bodies and "does not clearly beat the vote" in capsys.readouterr().out
    assert stored_answers(stored.root, TYPES) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cpu", "--count", "0"], "at least 1"),
        (["cpu", "--by-model"], "needs --types"),
        (["cpu", "--types", "types.txt"], "are for --by-model"),
        (["cpu", "--out", "cpu/answers/next.jsonl"], "counts as answers"),
        (["nowhere"], "no cnl-ray run is there"),
    ],
)
def test_bad_arguments_are_refused(stored, capsys, arguments, message):
    assert main(["review", *arguments]) == 2
    assert message in capsys.readouterr().err
