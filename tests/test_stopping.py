"""What a drain and a kill -9 may lose: nothing that was acknowledged."""

import http.client
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support import Closed, eventually, pb, refused


def test_a_drain_tells_viewers_to_resume_and_loses_no_taps(deploy, room):
    nodes = deploy(user_tap_rate=0, socket_frame_rate=0)
    tappers = [nodes.a.viewer(room) for _ in range(3)]
    sent, deadline = 0, time.monotonic() + 15

    while tapping := [tapper for tapper in tappers if not tapper.close_code]:
        assert time.monotonic() < deadline
        for tapper in tapping:
            tapper.send(id=0, tap={"room": room, "count": 1})
            sent += 1
            if sent == 100:
                nodes.a.send(signal.SIGTERM)
            tapper.read(timeout=0.001)

    assert [tapper.close_code for tapper in tappers] == [pb.CLOSE_CODE_DRAINING] * 3
    nodes.a.close_clients()
    eventually(lambda: nodes.a.exit_status, 0)
    nodes.a.start()
    eventually(lambda: nodes.b.room(room)["taps"], sent)
    eventually(lambda: nodes.b.room(room)["viewers"], 0)


def test_a_draining_node_fails_readiness_first_and_takes_no_new_sockets(deploy, room):
    node = deploy(drain_delay=60).a
    viewer = node.viewer(room)

    node.send(signal.SIGTERM)

    eventually(lambda: node.fetch("GET", "/readyz")[0], 503)
    assert node.fetch("GET", "/healthz")[0] == 200
    with refused("unavailable", status=503) as refusal:
        node.connect()
    assert refusal.value.retry_after_ms > 0
    viewer.say(room, "still served")
    assert viewer.catch_up(room).texts(room) == ["still served"]


@pytest.mark.parametrize("victims", ["one-gateway", "every-process"])
def test_a_kill_under_a_stream_of_marks_loses_none_that_was_acknowledged(deploy, post, victims):
    nodes = deploy(user_mark_rate=0, socket_frame_rate=0)
    # What each (post, user) may be: one state once acknowledged, either while in doubt.
    possible = {}

    def stream(like, marks):
        with suppress(OSError, http.client.HTTPException, Closed):
            for number, key in enumerate(marks):
                for on in (True, False) if number % 3 == 0 else (True,):
                    possible[key] = {True, False}
                    like(*key, on)
                    possible[key] = {on}

    with ThreadPoolExecutor(4) as pool:
        streams = []
        for name in ("ann", "bob"):
            socket = nodes.a.viewer(user=name)
            on_one_post = [(post, f"{name}-{n}") for n in range(2000)]
            on_many_posts = [(f"{post}-{n}", name) for n in range(2000)]
            streams += [
                pool.submit(stream, nodes.a.like, on_one_post),
                pool.submit(stream, lambda p, _, on, s=socket: s.mark(p, on), on_many_posts),
            ]
        eventually(lambda: len(possible) > 200)
        (nodes.a if victims == "one-gateway" else nodes).kill()
    for each in streams:
        each.result()
    nodes.start()

    def disagreements():
        found = {key: nodes.b.has_liked(*key) for key in possible}
        assert [key for key, on in found.items() if on not in possible[key]] == []
        posts = sorted({key[0] for key in possible})
        counts = nodes.b.post("/v1/counts", body={"posts": posts})["counts"]
        exact = [sum(on for key, on in found.items() if key[0] == each) for each in posts]
        return [each for n, each in enumerate(posts) if counts[n]["likes"] != exact[n]]

    eventually(disagreements, [])


def test_a_kill_keeps_acknowledged_taps_and_every_total_that_was_shown(deploy, room):
    nodes = deploy()
    viewer = nodes.a.viewer(room)
    viewer.tap(room, 7)
    viewer.until(lambda: viewer.totals(room).taps == 7)
    nodes.a.tap(room, 100)

    nodes.a.kill()
    nodes.a.start()

    nodes.a.viewer(room).tap(room, 1)
    eventually(lambda: nodes.b.room(room)["taps"], 108)
    # The killed node's viewer expires with it.
    eventually(lambda: nodes.b.room(room)["viewers"], 1)
