"""What the page's server refuses. Every request goes to the test's own, whatever its headers name."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from cnl_ray import InputError
from cnl_ray.answering.server import Server
from cnl_ray.run.answers import stored_answers
from tests.answering.material import QUESTIONS, TYPES

ANSWER = {"action": "answer", "turn": 0, "start": 2, "end": 3, "type": "GPE"}


def send(server, body=None, path=None, **headers):
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): text for name, text in headers.items()}
    with closing(HTTPConnection(*server.server_address)) as connection:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        connection.request(method, path or f"/{server.query}", data, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_it_listens_on_loopback_with_a_token_of_its_own(serve):
    one, other = serve(), serve()
    assert one.server_address[0] == "127.0.0.1"
    status, _, headers = send(one)
    assert (status, headers["Cache-Control"]) == (200, "no-store")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert send(one, path=f"/{other.query}")[0] == 403
    with pytest.raises(InputError, match="cannot listen"):
        Server(one.desk, one.server_address[1])


@pytest.mark.parametrize(
    "how",
    [
        {"path": "/"},
        {"path": "/?token="},
        {"path": "/?ticket="},
        {"Host": "other.invalid"},
        {"Host": "127.0.0.1.other.invalid:80", "Origin": "http://127.0.0.1.other.invalid:80"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ],
)
def test_a_stranger_neither_reads_nor_writes(serve, root, how):
    server = serve()
    for body in (None, {"action": "view"}, ANSWER):
        status, text, _ = send(server, body, **how)
        assert status == 403 and "Lima" not in text and server.query not in text
    assert not root.exists()


def test_a_form_is_refused_and_a_tunnel_is_not(serve, root):
    server = serve()
    assert send(server, ANSWER, Content_Type="text/plain")[0] == 403
    assert send(server, ANSWER, Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
    assert stored_answers(root, TYPES) == [QUESTIONS[0]._replace(type="GPE")]


def test_the_browsers_address_works_once(serve):
    server = serve()
    address = server.url_for_once()
    assert server.query not in address
    status, _, headers = send(server, path=(path := address[address.index("/?") :]))
    assert (status, headers["Location"], send(server, path=path)[0]) == (303, f"/{server.query}", 403)


def test_a_bad_request_stores_nothing(serve, root):
    server = serve()
    changes = [{"type": "X"}, {"type": []}, {"end": 99}, {"end": 2}, {"start": True}, {"end": 3.0}, {"action": "x"}]
    for body in [*(ANSWER | change for change in changes), [], {"action": "answer"}]:
        assert send(server, body)[0] == 400, body
    assert not root.exists()
