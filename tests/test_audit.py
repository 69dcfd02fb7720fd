"""Who may moderate, the list of what they did, and what holds after a restart."""

import time

import pytest
from support import Closed, eventually, outcome, pb, refused, unique

ACTIONS = [
    {"delete_danmu": {"epoch": 1, "offset": 1}},
    {"mute": {"user": "ann"}},
    {"unmute": "ann"},
    {"ban": {"user": "ann"}},
    {"unban": "ann"},
    {"slow_mode_seconds": 5},
    {"notice": "mine now"},
    {"closed": True},
]


def test_a_viewer_can_take_no_action(a, room):
    viewer = a.viewer(room)
    for action in ACTIONS:
        with refused("forbidden"):
            viewer.ask(moderate={"room": room, **action})
    assert a.get("/v1/moderation", room=room)["entries"] == []


def test_a_moderator_of_one_room_has_no_say_in_another_or_in_all(a, room, user):
    moderator = a.viewer(role="moderator", rooms=[room, ""])

    def mute(where):
        return outcome(moderator.ask, moderate={"room": where, "mute": {"user": user}})

    assert [mute(room), mute(unique("room")), mute("")] == ["done", "forbidden", "forbidden"]


def test_the_audit_list_tells_who_did_what_and_why_newest_first(a, b, room, user):
    started_ms = int(time.time() * 1000)
    a.moderate(room, "mute", user="ann", seconds=60, reason="spam")
    b.viewer(user=user, role="moderator").ask(
        moderate={"room": room, "notice": "Be kind", "reason": "吵架"}
    )
    a.moderate(unique("room"), "close")

    pin, mute = b.get("/v1/moderation", room=room)["entries"]

    assert (pin["actor"], pin["room"], mute["actor"]) == (user, room, None)
    assert pin["taken"] == {"action": "pin", "text": "Be kind", "reason": "吵架"}
    assert mute["taken"] == {"action": "mute", "user": "ann", "seconds": 60, "reason": "spam"}
    assert started_ms <= mute["time_ms"] <= pin["time_ms"] <= time.time() * 1000


def test_the_audit_list_is_paged(a, b, room):
    for seconds in range(5):
        a.moderate(room, "slow_mode", seconds=seconds)
    pages = b.pages("entries", "/v1/moderation", room=room, limit=2)
    assert [[e["taken"]["seconds"] for e in page] for page in pages] == [[4, 3], [2, 1], [0]]


def test_an_action_for_all_rooms_is_listed_without_a_room(a, b, user):
    a.moderate(None, "ban", user=user)
    [entry] = b.get("/v1/moderation", limit=1)["entries"]
    assert (entry["room"], entry["taken"]["user"]) == (None, user)


def test_every_action_and_every_lifting_survives_a_kill(deploy):
    nodes = deploy()
    a, b = nodes.a, nodes.b
    actions = [
        ("stage", "delete_danmu", a.say("stage", "rude")),
        ("stage", "mute", {"user": "muted", "seconds": 600}),
        ("stage", "ban", {"user": "banned"}),
        (None, "ban", {"user": "outlaw"}),
        ("stage", "ban", {"user": "pardoned"}),
        ("stage", "unban", {"user": "pardoned"}),
        ("stage", "slow_mode", {"seconds": 600}),
        ("stage", "pin", {"text": "old"}),
        ("stage", "pin", {"text": "new"}),
        ("ended", "close", {}),
        ("encore", "close", {}),
        ("encore", "reopen", {}),
    ]
    for room, action, fields in actions:
        a.moderate(room, action, **fields)

    nodes.kill()
    nodes.start()

    users = {"muted": "muted", "banned": "banned", "outlaw": "banned", "pardoned": "done"}
    assert {user: outcome(b.say, "stage", "hi", user=user) for user in users} == users
    assert [outcome(b.say, room, "hi") for room in ("ended", "encore")] == ["room_closed", "done"]
    with pytest.raises(Closed):
        b.viewer(user="outlaw")
    viewer = b.viewer("stage").catch_up("stage")
    assert viewer.state("stage") == pb.RoomState(notice="new", slow_mode_seconds=600)
    assert "rude" not in viewer.texts("stage")
    eventually(lambda: [d["text"] for d in b.get("/v1/rooms/stage/danmu")["danmu"]], ["hi"])
    listed = [entry["taken"]["action"] for entry in b.get("/v1/moderation")["entries"]]
    assert listed == [action for _, action, _ in reversed(actions)]
