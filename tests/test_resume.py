"""History for late joiners, and resuming: exactly what was missed, or an explicit gap."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ENCODINGS, pb, refused, unique

# 300 of these are more than the 4 MiB of a room's ring.
FILLER = "x" * 16_000


def say_all(node, room, texts):
    return [node.say(room, text) for text in texts]


def numbered(count):
    return [str(number) for number in range(count)]


@pytest.mark.parametrize(("history", "count"), [(None, 50), (0, 0), (3, 3), (200, 60)])
def test_a_late_joiner_starts_with_the_recent_danmu(a, b, room, history, count):
    witness = b.viewer(room)
    positions = say_all(a, room, numbered(60))
    witness.wait_items(room, 60)

    viewer = b.viewer()
    joined = viewer.join(room, history=history)
    live = a.say(room, "live")

    assert viewer.catch_up(room).texts(room) == [*numbered(60)[60 - count :], "live"]
    assert positions[-1]["offset"] <= joined.live_after < live["offset"]
    assert viewer.gaps(room) == 0


def test_history_is_there_on_a_node_that_has_not_served_the_room(deploy, room):
    nodes = deploy()
    say_all(nodes.a, room, numbered(5))
    assert nodes.b.viewer(room).catch_up(room).texts(room) == numbered(5)


def test_more_history_than_can_be_given_is_refused(a, room):
    with refused("invalid", naming="200"):
        a.viewer().join(room, history=201)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_resume_on_either_node_gives_exactly_what_was_missed(a, b, room, encoding):
    first = a.viewer(room)
    a.say(room, "seen")
    first.wait_items(room, 1)
    position = first.position(room)
    first.close()
    # More than history could cover, and with another room's items in between.
    for number in range(210):
        a.send_event(room, str(number))
        if number % 50 == 0:
            a.say(unique("room"), "elsewhere")

    for node in (a, b):
        viewer = node.viewer(encoding=encoding)
        viewer.join(room, resume=position)
        assert [item.event.type for item in viewer.catch_up(room).items(room)] == numbered(210)
        assert viewer.gaps(room) == 0


def test_a_resume_from_the_newest_position_repeats_nothing(a, b, room):
    newest = say_all(a, room, numbered(3))[-1]
    viewer = b.viewer()
    viewer.join(room, resume=newest)
    assert viewer.catch_up(room).items(room) == []
    assert viewer.gaps(room) == 0


def test_the_position_of_a_join_to_an_empty_room_can_be_resumed_from(a, b, room):
    position = a.viewer().join(room).position
    say_all(a, room, numbered(60))
    viewer = b.viewer()
    viewer.join(room, resume=position)
    assert viewer.catch_up(room).texts(room) == numbered(60)
    assert viewer.gaps(room) == 0


def test_hopping_between_nodes_during_a_stream_misses_and_repeats_nothing(a, b, room):
    position, seen = a.viewer().join(room).position, []
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(lambda: [a.send_event(room, name) for name in numbered(200)])
        while len(seen) < 200:
            viewer = (a, b)[len(seen) % 2].viewer()
            viewer.join(room, resume=position)
            seen += [item.event.type for item in viewer.wait_items(room, 1)]
            position = viewer.position(room)
            assert viewer.gaps(room) == 0
            viewer.close()
        stream.result()
    assert seen == numbered(200)


def test_a_position_of_another_epoch_gets_a_gap_and_then_history(a, b, room):
    witness = b.viewer(room)
    position = say_all(a, room, numbered(5))[0]
    witness.wait_items(room, 5)

    viewer = b.viewer()
    foreign = pb.Position(epoch=position["epoch"] ^ 1, offset=position["offset"])
    joined = viewer.join(room, resume=foreign, history=2)

    assert viewer.catch_up(room).texts(room) == ["3", "4"]
    assert viewer.batches[room][0].gap
    assert viewer.gaps(room) == 1
    assert joined.position.epoch == position["epoch"]


def test_a_position_that_fell_off_the_ring_gets_a_gap(a, b, room):
    witness = b.viewer()
    witness.join(room)
    position = a.say(room, "long ago")
    for number in range(300):
        a.send_event(room, str(number), FILLER)
    witness.catch_up(room)

    viewer = b.viewer()
    viewer.join(room, resume=position, history=3)

    assert [item.event.type for item in viewer.catch_up(room).items(room)] == ["298", "299"]
    assert viewer.batches[room][0].gap
    assert b.get("/v1/rooms/{}/items", room, **position)["gap"]


def test_a_resume_over_a_restart_is_exact_or_says_that_it_is_not(deploy, room):
    nodes = deploy()
    position = nodes.a.say(room, "seen")
    nodes.a.say(room, "missed")
    nodes.a.restart()

    viewer = nodes.a.viewer()
    joined = viewer.join(room, resume=position)
    viewer.catch_up(room)

    if nodes.a is nodes.b:
        assert joined.position.epoch != position["epoch"]
        assert viewer.gaps(room) == 1
    else:
        assert (viewer.texts(room), viewer.gaps(room)) == (["missed"], 0)


def test_the_backend_reads_history_and_resumes_as_a_viewer_does(a, b, room):
    witness = b.viewer(room)

    def read(**query):
        witness.catch_up(room)
        answer = b.get("/v1/rooms/{}/items", room, **query)
        assert not answer["gap"]
        texts = [item["danmu"]["text"] for item in answer["items"] if "danmu" in item]
        return texts, answer["position"]

    say_all(a, room, ["one", "two"])
    texts, position = read()
    assert texts == ["one", "two"]
    a.say(room, "three")
    assert read(**position)[0] == ["three"]
