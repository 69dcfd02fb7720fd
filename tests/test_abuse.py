"""Guards against clients that push their luck, and against an operator's slips."""

import json
import time

import pytest
from support import Closed, eventually, outcome, pb, refused, token, unique

BURST_SECONDS = 10


@pytest.mark.settings(guests="write", user_mark_rate=1)
class TestGuestsAndReads:
    @pytest.mark.parametrize("key", ["", "another-guest-key-0123456789"], ids=["keyless", "keyed"])
    def test_a_guest_cannot_become_another_guest(self, a, key):
        guest = a.connect()
        guest.hello(guest_key=unique("a-guest-key"))
        with pytest.raises(Closed) as closed:
            guest.hello(guest_key=key)
        assert closed.value.code == pb.CLOSE_CODE_UNAUTHENTICATED

    def test_a_guest_may_repeat_its_key_and_sign_in(self, a, user):
        guest, key = a.connect(), unique("a-guest-key")
        assert guest.hello(guest_key=key).user == guest.hello(guest_key=key).user
        assert guest.hello(token(user)).user == user

    def test_a_guest_made_by_the_url_may_choose_its_key_once(self, a, room):
        guest = a.connect(room=room)
        guest.hello(guest_key=unique("a-guest-key"))
        with pytest.raises(Closed) as closed:
            guest.hello(guest_key=unique("a-guest-key"))
        assert closed.value.code == pb.CLOSE_CODE_UNAUTHENTICATED

    @pytest.mark.parametrize("read", ["get_marks", "list_marks"])
    def test_reads_of_marks_are_limited_for_each_user(self, a, post, user, read):
        fields = {"targets": [post]} if read == "get_marks" else {"target": post}
        request = {read: {"kind": pb.MARK_KIND_LIKE, **fields}}
        readers = [a.viewer(user=user) for _ in range(3)]
        started, passed = time.monotonic(), 0

        with refused("rate_limited", naming="reads") as refusal:
            while passed < 200:
                readers[passed % 3].ask(**request)
                passed += 1

        assert BURST_SECONDS <= passed <= BURST_SECONDS + time.monotonic() - started
        assert refusal.value.retry_after_ms > 0
        assert outcome(a.viewer().ask, **request) == "done"
        assert outcome(readers[0].mark, post) == "done"


def test_an_integer_sub_stands_for_its_digits(a, post):
    client, number = a.connect(), 2**63 + 1
    assert client.hello(token(number)).user == str(number)
    client.mark(post)
    assert a.has_liked(post, str(number)) is True


@pytest.mark.parametrize("sub", [1.5, True, ["ann"]], ids=["fraction", "boolean", "list"])
def test_a_sub_of_another_type_is_turned_away(a, sub):
    with pytest.raises(Closed) as closed:
        a.connect().hello(token(sub))
    assert closed.value.code == pb.CLOSE_CODE_UNAUTHENTICATED


MALFORMED = {
    "unknown-field": lambda filler: {filler: {}},
    "wrong-type": lambda filler: {"join": filler},
}


@pytest.mark.parametrize("make", MALFORMED.values(), ids=MALFORMED)
def test_the_reply_to_a_malformed_frame_does_not_grow_with_it(a, make):
    client = a.viewer(encoding="json")
    for number, length in [(98, 1_000), (99, 50_000)]:
        frame = {"id": number, **make("\x7f" * length)}
        client.send_message(json.dumps(frame, ensure_ascii=False).encode())
        with refused("invalid"):
            client.reply(number)
    assert client.replies[99].ByteSize() <= client.replies[98].ByteSize() < 1_000
    assert client.is_served()


def test_only_a_danmu_can_be_deleted(a, b, room):
    viewer, elsewhere = b.viewer(room), unique("room")
    danmu, event = a.say(room, "kept"), a.send_event(room, "gift")
    viewer.wait_items(room, 2)
    future = {**event, "offset": event["offset"] + 1_000_000}

    for where, position in [(room, event), (room, future), (elsewhere, future)]:
        with refused("not_found", status=404):
            b.moderate(where, "delete_danmu", **position)

    assert len(viewer.catch_up(room).items(room)) == 2
    assert b.get("/v1/moderation", room=room)["entries"] == []
    for _ in range(2):
        b.moderate(room, "delete_danmu", **danmu)


def test_a_zero_byte_word_file_leaves_the_list_and_a_blank_line_empties_it(deploy, tmp_path, room):
    file = tmp_path / "blocked.txt"
    file.write_text("spoiler\n")
    node = deploy(blocklist=file).b

    file.write_bytes(b"")
    eventually(lambda: "the file is empty" in node.log())
    assert outcome(node.say, room, "spoiler") == "blocked"

    file.write_text("\n")
    eventually(lambda: outcome(node.say, room, "spoiler"), "done")
