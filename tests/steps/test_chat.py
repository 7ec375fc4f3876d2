"""What servers differ in: keys, fields and thought. The refusals are in the words of the real ones."""

import asyncio
import json
from contextlib import closing

import httpx2
import pytest

from cnl_ray import InputError, JobError
from cnl_ray.config import ResourceSettings, WriterSettings
from cnl_ray.core.prompts import sentences_in
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location
from cnl_ray.models.generators.endpoint import Answer, Endpoint, Request
from tests.runs import contents
from tests.steps.servers import Server, completion, refusal

REQUESTS = [Request(f"Write about a seed, {number}.", 480, number) for number in range(8)]
TEXT, THOUGHT = "Ann left.\nBob stayed.", "Okay, the user wants sentences.\nLet me think of Lima.\nPerhaps"
WRITTEN = [["Ann left.", "Bob stayed."]] * len(REQUESTS)
OF_OPENAI = {
    "OPENAI_API_KEY": "openai-key",
    "OPENAI_ADMIN_KEY": "openai-admin",
    "OPENAI_ORG_ID": "openai-org",
    "OPENAI_PROJECT_ID": "openai-project",
    "OPENAI_CUSTOM_HEADERS": "X-Token: openai-header",
}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.delenv("CNL_RAY_WRITER_KEY", raising=False)
    for name, value in OF_OPENAI.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def server():
    with closing(Server()) as running:
        running.reply = lambda *_: completion(TEXT)
        yield running


def endpoint(url, store, extra=None):
    writer = WriterSettings(model="model").model_copy(update={"url": url})
    writer = writer.model_copy(update={"extra": extra and json.dumps(extra)})
    return Endpoint(writer, ResourceSettings(requests=3), Location.parse(store))


def answers(url, store, extra=None):
    return asyncio.run(endpoint(url, store, extra).answers(REQUESTS))


def written(url, store, extra=None):
    return [sentences_in(answer.text, ["PER"]) for answer in answers(url, store, extra)]


def store_as_first_release(url, store, text, finished):
    for request in REQUESTS:
        file = store / f"{fingerprint(url, 'model', 1.0, request)}.json"
        file.write_text(json.dumps({"text": text, "finished": finished, "fault": None}))


@pytest.fixture
def unsent(monkeypatch):
    """The requests that would have gone. Each is answered 401 in place of the network."""
    requests = []

    async def refuse(_transport, request):
        requests.append(request)
        return httpx2.Response(401)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", refuse)
    return requests


@pytest.mark.parametrize("own", ["", "own-key"])
@pytest.mark.parametrize(
    ("url", "given"),
    [
        ("https://api.openai.com/v1", {"openai-key", "openai-org", "openai-project"}),
        ("https://EU.api.openai.com/v1/", {"openai-key", "openai-org", "openai-project"}),
        ("http://localhost:11434/v1", {"openai-key"}),
        ("http://127.0.0.2:8000/v1", {"openai-key"}),
        ("http://[::1]:8000/v1", {"openai-key"}),
        ("http://api.openai.com/v1", set()),
        ("https://notapi.openai.com/v1", set()),
        ("https://api.openai.com.example/v1", set()),
        ("https://gateway.example/api.openai.com", set()),
        ("http://localhost.example/v1", set()),
        ("http://127.0.0.1.example/v1", set()),
        ("http://192.0.2.1:8000/v1", set()),
        ("https://azure.example/openai/deployments/model?api-version=2024-10-21", set()),
    ],
)
def test_openais_key_goes_only_to_openai_and_this_machine(unsent, monkeypatch, tmp_path, url, given, own):
    monkeypatch.setenv("CNL_RAY_WRITER_KEY", own)
    variable = "OPENAI_API_KEY" if given and not own else "CNL_RAY_WRITER_KEY"
    for call in (Endpoint.check, lambda each: each.answers(REQUESTS)):
        with pytest.raises(InputError, match=f"key in {variable}"):
            asyncio.run(call(endpoint(url, tmp_path)))
    assert len(unsent) == 2
    for request in unsent:
        values = {value.removeprefix("Bearer ") for value in request.headers.values()}
        secrets = {value for value in values if "openai-" in value or value == "own-key"}
        assert secrets == (given - {"openai-key"} | {own} if own else given)


def test_no_proxy_sees_a_request_to_this_machine(server, monkeypatch, tmp_path):
    with closing(Server()) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert written(server.url, tmp_path) == WRITTEN
    assert (proxy.seen, server.keys) == ([], {"Bearer openai-key"})


@pytest.mark.parametrize("path", ["", "/chat/completions"])
def test_azure_gets_its_version_and_its_header(server, monkeypatch, tmp_path, caplog, path):
    monkeypatch.setenv("CNL_RAY_WRITER_KEY", "own-key")
    server.listing, url = 404, f"{server.url}/deployments/model{path}?api-version=2024-10-21"
    asyncio.run(endpoint(url, tmp_path).check())
    assert written(url, tmp_path) == WRITTEN
    assert {(path, headers["api-key"]) for path, headers in server.seen[1:]} == {
        ("/v1/deployments/model/chat/completions?api-version=2024-10-21", "own-key")
    }
    assert "WARNING" not in caplog.text


def test_answers_of_the_first_release_are_found(server, tmp_path):
    store_as_first_release(server.url, tmp_path, "Eve came.", True)
    assert answers(f"{server.url}/chat/completions", tmp_path) == [Answer("Eve came.", True)] * len(REQUESTS)
    assert not server.bodies


@pytest.mark.parametrize("damaged", [b"", b'{"text": "Ann', b"\xff\xfe\xfd", b"[]", b'{"text": 3, "finished": true}'])
def test_a_damaged_answer_is_asked_again(server, tmp_path, damaged):
    answers(server.url, tmp_path)
    before = contents(tmp_path)
    next(tmp_path.iterdir()).write_bytes(damaged)
    assert written(server.url, tmp_path) == WRITTEN
    assert (len(server.bodies), contents(tmp_path)) == (len(REQUESTS) + 1, before)


def opens_thought(_number, body):
    """vLLM without a reasoning parser, and a template that opens the thoughts whatever the request says."""
    if body["messages"][0]["content"] == "Say hello.":
        return completion("A greeting.\n</think>\n\nHello!")
    return completion(f"{THOUGHT}\n</think>\n\n{TEXT}") if body["max_tokens"] > 2000 else completion(THOUGHT, "length")


def opens_thought_and_parses_it_once_closed(_number, body):
    return completion(TEXT, reasoning_content=THOUGHT) if body["max_tokens"] > 2000 else completion(THOUGHT, "length")


def ollama(_number, body):
    return completion(TEXT) if body.get("reasoning_effort") == "none" else completion("", "length", reasoning=THOUGHT)


def vllm(_number, body):
    is_off = body.get("chat_template_kwargs") == {"enable_thinking": False}
    return completion(TEXT) if is_off else completion(f"<think>{THOUGHT}", "length")


def openai(_number, body):
    if "max_tokens" in body:
        return refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    if "chat_template_kwargs" in body:
        return refusal("Unknown parameter: 'chat_template_kwargs'.")
    if body.get("reasoning_effort") == "none":
        return refusal("Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    if body["max_completion_tokens"] < 2000 or body.get("reasoning_effort") != "low":
        return refusal("Could not finish the message because max_tokens or model output limit was reached.")
    return completion(TEXT)


def names_nothing(number, body):
    return (422, "invalid") if "reasoning_effort" in body else opens_thought(number, body)


@pytest.mark.parametrize(
    ("reply", "further", "room"),
    [
        (opens_thought, 3, True),
        (opens_thought_and_parses_it_once_closed, 4, True),
        (ollama, 1, False),
        (vllm, 1, False),
        (openai, 5, True),
        (names_nothing, 5, True),
    ],
)
def test_thinking_is_switched_off_or_given_room(server, tmp_path, reply, further, room):
    server.reply = reply
    assert written(server.url, tmp_path) == WRITTEN
    assert len(server.bodies) == len(REQUESTS) + further
    assert (server.bodies[-1].get("max_tokens") != 480) == room
    assert written(server.url, tmp_path) == WRITTEN
    assert len(server.bodies) == len(REQUESTS) + further


@pytest.mark.parametrize("answered", [0, 1])
def test_thoughts_that_never_end_are_not_stored_and_end_the_job(server, tmp_path, answered):
    server.reply = lambda n, _: completion(f"Hm.</think>{TEXT}") if n <= answered else completion(THOUGHT, "length")
    with pytest.raises(JobError if answered else InputError, match=r"may be thought.*writer\.extra"):
        answers(server.url, tmp_path)
    assert len(contents(tmp_path)) == answered


def test_thoughts_that_the_first_release_stored_are_asked_again(server, tmp_path):
    store_as_first_release(server.url, tmp_path, THOUGHT, False)
    server.reply = opens_thought
    assert written(server.url, tmp_path) == WRITTEN


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_cut_answer_counts_where_the_model_does_not_think(server, tmp_path, is_stored):
    if is_stored:
        store_as_first_release(server.url, tmp_path, TEXT, False)
    server.reply = lambda _, body: completion(TEXT, "length") if body["max_tokens"] == 480 else completion("Hello!")
    for _ in range(2):
        assert answers(server.url, tmp_path) == [Answer(TEXT, False)] * len(REQUESTS)
        assert len(server.bodies) == 1 + (0 if is_stored else len(REQUESTS))


@pytest.mark.parametrize("extra", [None, {"max_tokens": 60}])
def test_a_model_that_rambles_is_not_taken_to_think(server, tmp_path, extra):
    server.reply = lambda _, body: completion(TEXT, "length" if body["max_tokens"] < 1000 else "stop")
    assert answers(server.url, tmp_path, extra) == [Answer(TEXT, False)] * len(REQUESTS)


@pytest.mark.parametrize(
    ("field", "refused"),
    [
        ("seed", (400, json.dumps([{"error": {"message": 'Unknown name "seed": Cannot find field.'}}]))),
        ("temperature", refusal("Unsupported parameter: 'temperature' is not supported with this model.")),
    ],
)
def test_a_refused_field_is_left_out(server, tmp_path, caplog, field, refused):
    server.reply = lambda _, body: refused if field in body else completion(TEXT)
    assert written(server.url, tmp_path) == WRITTEN
    assert len(server.bodies) == len(REQUESTS) + 1
    assert caplog.text.count("refuses writer.temperature") == (field == "temperature")


def test_a_complaint_that_quotes_the_prompt_costs_no_field(server, tmp_path):
    bad = REQUESTS[0].prompt
    server.reply = lambda _, body: refusal(bad) if body["messages"][0]["content"] == bad else completion(TEXT)
    assert [bool(answer.fault) for answer in answers(server.url, tmp_path)] == [True] + [False] * 7
    assert "seed" in server.bodies[-1]


def test_further_fields_are_sent_win_and_tell_answers_apart(server, tmp_path):
    answers(server.url, tmp_path)
    answers(server.url, tmp_path, {"top_p": 0.9, "seed": None, "max_completion_tokens": 9000})
    answers(server.url, tmp_path, {"max_completion_tokens": 9000, "seed": None, "top_p": 0.9})
    assert len(server.bodies) == 2 * len(REQUESTS)
    del server.bodies[-1]["messages"]
    assert server.bodies[-1] == {"model": "model", "temperature": 1.0, "top_p": 0.9, "max_completion_tokens": 9000}


def test_a_further_field_that_is_refused_is_named(server, tmp_path):
    server.reply = lambda _, body: refusal("Unknown name seed") if "seed" in body else completion(TEXT)
    with pytest.raises(InputError, match="Unknown name seed"):
        answers(server.url, tmp_path, {"seed": 1})


@pytest.mark.parametrize(
    "withheld", [completion("Ann left.\nBob sho", "content_filter"), refusal("It was filtered.", "content_filter")]
)
def test_a_filtered_answer_gives_no_text_and_is_not_asked_again(server, tmp_path, withheld):
    server.reply = lambda _, body: withheld if body["seed"] == 2 else completion(TEXT)
    for _ in range(2):
        assert answers(server.url, tmp_path)[1:3] == [Answer(TEXT, True), Answer("", False, filtered=True)]
        assert len(server.bodies) == len(REQUESTS)


def test_only_the_requests_without_an_answer_are_asked_again(server, tmp_path):
    server.reply = lambda _, body: refusal("too long") if body["seed"] > 1 else completion(TEXT)
    for _ in range(2):
        assert [bool(answer.fault) for answer in answers(server.url, tmp_path)] == [False] * 2 + [True] * 6
    server.reply, server.bodies = lambda *_: completion(TEXT), []
    assert written(server.url, tmp_path) == WRITTEN
    assert sorted(body["seed"] for body in server.bodies) == [2, 3, 4, 5, 6, 7]
