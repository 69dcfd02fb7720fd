"""Every tap counts once, and the total never falls."""

import pytest
from support import eventually, in_parallel, refused, unique


def totals_seen(viewer, room):
    return [batch.totals.taps for batch in viewer.batches[room] if batch.totals.HasField("taps")]


def test_taps_on_sockets_and_over_http_add_up_on_every_node(a, b, room):
    viewer = b.viewer(room)
    tappers = [node.viewer(room) for node in (a, b, a, b)] + [a, b]

    in_parallel(lambda tapper: [tapper.tap(room, count) for count in range(1, 21)], tappers)

    total = len(tappers) * 210
    viewer.until(lambda: viewer.totals(room).taps >= total)
    eventually(lambda: [node.room(room)["taps"] for node in (a, b)], [total, total])
    seen = totals_seen(viewer.catch_up(room), room)
    assert seen == sorted(seen)
    assert seen[-1] == total


def test_a_joiner_gets_the_total_without_waiting_for_a_tap(a, b, room):
    a.tap(room, 41)
    viewer = b.viewer(room)
    viewer.until(lambda: viewer.totals(room).taps == 41)
    assert viewer.items(room) == []


def test_rooms_keep_their_own_totals(a, b, room):
    other = unique("room")
    tapper = a.viewer(room, other)
    tapper.tap(room, 3)
    tapper.tap(other, 5)
    eventually(lambda: [b.room(each)["taps"] for each in (room, other)], [3, 5])


def test_taps_count_although_the_socket_closes_right_after(a, b, room):
    tapper = a.viewer(room)
    tapper.send(id=0, tap={"room": room, "count": 9})
    tapper.protocol.send_close(1000)
    tapper.flush()
    eventually(lambda: b.room(room)["taps"], 9)


def test_a_total_grows_past_32_bits(a, b, room):
    in_parallel(lambda _: a.tap(room, 10_000_000), range(430))
    viewer = b.viewer(room, encoding="json")
    viewer.until(lambda: viewer.totals(room).taps == 4_300_000_000)
    eventually(lambda: b.room(room)["taps"], 4_300_000_000)


@pytest.mark.parametrize("count", [0, 1001, 2**32 - 1])
def test_an_absurd_count_on_a_socket_is_refused_and_adds_nothing(a, room, count):
    tapper = a.viewer(room)
    with refused("invalid", naming="count"):
        tapper.tap(room, count)
    tapper.tap(room, 1000)
    eventually(lambda: a.room(room)["taps"], 1000)


def test_an_absurd_count_over_http_is_refused_and_adds_nothing(a, room):
    for count in [0, -1, 1.5, "3", None, 10_000_001, 2**64]:
        with refused("invalid", naming="count", status=400):
            a.tap(room, count)
    a.tap(room, 1)
    eventually(lambda: a.room(room)["taps"], 1)


def test_a_room_must_be_joined_to_tap_in_it(a, room):
    with refused("not_found"):
        a.viewer().tap(room, 1)
