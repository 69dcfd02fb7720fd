"""TLS on the gateway itself, and secrets staying out of what a node writes."""

import http.client
import json
import re
from contextlib import closing

import pytest
from support import API_KEY, ENCODINGS, JWT_SECRET, Closed, outcome, pb, token
from support.mock import MockServer

from localcluster import Certificates


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def secure(new_deployment, certificates):
    nodes = new_deployment(certificates=certificates).start()
    yield nodes
    nodes.kill()


@pytest.fixture
def deployment(secure):
    yield secure
    secure.finish_test()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_sockets_and_the_api_work_over_tls(a, b, room, encoding):
    viewer = b.viewer(room, encoding=encoding)
    a.viewer(room).say(room, "from a socket")
    a.say(room, "from the backend")
    assert viewer.stream.version().startswith("TLS")
    assert viewer.catch_up(room).texts(room) == ["from a socket", "from the backend"]


def test_plain_http_is_not_served_on_a_tls_port(a):
    with closing(http.client.HTTPConnection(a.address, timeout=15)) as connection:
        connection.request("GET", "/healthz")
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            connection.getresponse()
    assert a.ready()


def test_large_batches_reach_a_slow_reader_whole_and_to_the_last_byte(a, b, room):
    slow, quick = b.viewer(room, window=4096), b.viewer(room)
    payloads = [f"{number:04}" * 4000 for number in range(60)]
    for payload in payloads:
        a.send_event(room, "big", payload)
    quick.wait_items(room, 60)
    late = b.viewer()
    late.join(room, history=60)
    ping = slow.send(ping={})

    # Nothing more is sent, so a tail left in the TLS layer's buffer would stay there.
    for viewer in (slow, quick, late):
        assert [json.loads(item.event.data) for item in viewer.wait_items(room, 60)] == payloads
    assert slow.reply(ping).id == ping


def test_a_request_of_several_records_and_a_burst_in_one_are_read_whole(a):
    viewer = a.viewer()
    assert viewer.marked(*(f"{number:050}" for number in range(1000))) == [False] * 1000

    for number in range(100, 600):
        viewer.protocol.send_binary(viewer.encode(id=number, ping={}))
    viewer.flush()
    viewer.until(lambda: viewer.replies.keys() >= set(range(100, 600)))


def test_a_close_code_arrives_over_tls(a):
    client = a.connect()
    client.send(hello={"token": token("ann", ttl=-1)})
    assert client.wait_closed() == pb.CLOSE_CODE_TOKEN_EXPIRED


def test_no_secret_is_in_a_log_or_an_error(deploy, room, monkeypatch):
    monkeypatch.setenv("RUST_LOG", "debug")
    with MockServer(lambda _: (500, {})) as app:
        nodes = deploy(
            review_url=f"{app.url}?key=secret-in-review-url",
            review_secret="secret-of-the-review",
            jwks_url=f"{app.url}?key=secret-in-jwks-url",
            guests="write",
        )
        good, forged = token("ann"), token("ann", key=JWT_SECRET[::-1])
        sender, forger = nodes.a.connect(), nodes.a.connect()
        sender.hello(guest_key="secret-of-the-guest")
        sender.hello(good)
        sender.join(room)
        assert outcome(sender.say, room, "hi") == "unavailable"
        with pytest.raises(Closed):
            forger.hello(forged)
    assert outcome(sender.say, room, "hi") == "unavailable"
    wrong_key = nodes.a.fetch("GET", "/v1/nodes", headers={"Authorization": "Bearer secret-typo"})
    shown = [sender.replies, forger.close_reason, wrong_key, nodes.a.get("/metrics")]
    shown += [nodes.a.get("/readyz"), nodes.a.get("/v1/nodes")]
    nodes.a.close_clients()
    nodes.stop()

    written = nodes.logs() + str(shown)
    passwords = re.findall(r"://\w*:(\w+)@", " ".join(nodes.a.settings.values()))
    signatures = [each.rpartition(".")[2] for each in (good, forged)]
    secrets = [API_KEY, JWT_SECRET, "secret-in-", "secret-of-", "secret-typo"]
    assert "listening" in written
    assert [each for each in [*secrets, *signatures, *passwords] if each in written] == []
