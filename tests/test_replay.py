"""The archive of accepted danmu: its pages and its exports."""

import json
import time
from xml.etree import ElementTree

import pytest
from support import eventually, in_parallel, outcome, pb, refused, unique


def archived(node, room, **query):
    pages = node.pages("danmu", "/v1/rooms/{}/danmu", room, **query)
    return [danmu for page in pages for danmu in page]


def texts(danmu):
    return [each["text"] for each in danmu]


def wait_archived(node, room, expected):
    eventually(lambda: texts(archived(node, room, limit=1000)), expected)


def xml_rows(node, room, **query):
    root = ElementTree.fromstring(node.get("/v1/rooms/{}/export", room, format="xml", **query))
    assert root.tag == "i"
    return root.findall("d")


def json_rows(node, room, **query):
    lines = node.get("/v1/rooms/{}/export", room, format="jsonl", **query).split(b"\n")
    assert lines.pop() == b""
    return [json.loads(line) for line in lines]


def test_accepted_danmu_are_archived_as_sent_and_nothing_else_is(a, b, room, user):
    sender = a.viewer(room, user=user, name="Ann")
    a.moderate(room, "mute", user="muted")
    assert outcome(a.say, room, "refused", user="muted") == "muted"
    a.send_event(room, "gift")
    a.say(unique("room"), "elsewhere")
    position = sender.say(room, "你好", color=255, mode=pb.MODE_TOP, video_ms=1500)

    expected = {
        "position": {"epoch": position.epoch, "offset": position.offset},
        "time_ms": sender.wait_items(room, 2)[1].time_ms,
        "user": user,
        "name": "Ann",
        "text": "你好",
        "color": 255,
        "mode": "top",
        "video_ms": 1500,
    }
    eventually(lambda: archived(b, room), [expected])
    assert json_rows(b, room) == [expected]


def test_the_archive_is_paged_oldest_first_and_cut_by_time(a, b, room):
    sent = [str(number) for number in range(12)]
    for text in sent:
        a.say(room, text)
        time.sleep(0.002)  # So that no two share a millisecond.
    wait_archived(b, room, sent)

    pages = b.pages("danmu", "/v1/rooms/{}/danmu", room, limit=5)
    assert [texts(page) for page in pages] == [sent[:5], sent[5:10], sent[10:]]

    times = [danmu["time_ms"] for danmu in archived(b, room)]
    span = {"from_ms": times[3], "until_ms": times[9]}
    assert texts(archived(b, room, limit=2, **span)) == sent[3:9]
    assert texts(json_rows(b, room, **span)) == sent[3:9]
    assert [row.text for row in xml_rows(b, room, **span)] == sent[3:9]


def test_a_long_room_with_danmu_in_the_same_millisecond_is_exported_whole(a, b, room):
    def burst(prefix):
        sender = a.viewer(room, role="moderator")
        danmu = [{"room": room, "text": f"{prefix}-{number}"} for number in range(550)]
        for number in [sender.send(danmu=each) for each in danmu]:
            sender.reply(number)
        return texts(danmu)

    sent = sorted(text for burst in in_parallel(burst, "xy") for text in burst)

    eventually(lambda: sorted(texts(json_rows(b, room))), sent)
    assert sorted(row.text for row in xml_rows(b, room)) == sent
    assert archived(b, room, limit=37) == json_rows(b, room)


def test_the_xml_has_bilibilis_fields(a, b, room):
    started = int(time.time())
    a.say(room, "scroll", user='a,"b', video_ms=61_005)
    a.say(room, "bottom", mode="bottom", color=0xFF0000, video_ms=0)
    a.say(room, "top", mode="top", color=0)
    wait_archived(b, room, ["scroll", "bottom", "top"])

    rows = [row.get("p").split(",") for row in xml_rows(b, room)]

    assert [len(row) for row in rows] == [8] * 3
    assert [(row[1], row[3]) for row in rows] == [("1", "16777215"), ("4", "16711680"), ("5", "0")]
    assert [float(row[0]) for row in rows[:2]] == [61.005, 0]
    assert 0 <= float(rows[2][0]) <= time.time() - started
    assert all(started <= int(row[4]) <= time.time() for row in rows)


def test_text_stays_text_in_both_exports(a, b, room):
    markup = ['</d><d p="0">x', "<script>alert(1)</script>", "&amp; ]]> <!--", "\"'\\", "😀 弹幕"]
    controls = ["a\0b\x08c\x1bd", "a\r\nb\u2028c", "a\ufffe\uffffb"]
    for text in markup + controls:
        a.say(room, text)
    wait_archived(b, room, markup + controls)

    assert texts(json_rows(b, room)) == markup + controls
    rows = xml_rows(b, room)
    assert [row.text for row in rows[: len(markup)]] == markup
    # XML cannot hold these characters, but what is around them stays.
    assert ["".join(row.text.split()) for row in rows[len(markup) :]] == ["abcd", "abc", "ab"]


def test_a_deleted_danmu_is_in_no_page_or_export(a, b, room):
    archived_first = a.say(room, "deleted late")
    wait_archived(b, room, ["deleted late"])
    b.moderate(room, "delete_danmu", **archived_first)
    b.moderate(room, "delete_danmu", **a.say(room, "deleted at once"))
    a.say(room, "kept")

    wait_archived(b, room, ["kept"])
    assert texts(json_rows(b, room)) == ["kept"]
    assert [row.text for row in xml_rows(b, room)] == ["kept"]


def test_a_deletion_in_one_room_cannot_reach_into_another(a, b, room):
    position = a.say(room, "not yours")
    other = unique("room")
    with refused("not_found"):
        a.moderate(other, "delete_danmu", **position)
    a.say(other, "later")
    wait_archived(b, other, ["later"])
    wait_archived(b, room, ["not yours"])
    assert b.viewer(room).catch_up(room).texts(room) == ["not yours"]


def test_an_empty_room_exports_empty_files(a, room):
    assert (xml_rows(a, room), json_rows(a, room)) == ([], [])


@pytest.mark.parametrize("wish", [None, "csv"])
def test_an_export_needs_a_known_format(a, room, wish):
    with refused("invalid", naming="format"):
        a.get("/v1/rooms/{}/export", room, format=wish)


def test_the_archive_survives_a_restart_and_can_still_be_moderated(deploy, room):
    nodes = deploy()
    old = nodes.a.say(room, "to be deleted")
    nodes.a.say(room, "just before the stop")

    nodes.restart()

    nodes.a.say(room, "after")
    wait_archived(nodes.b, room, ["to be deleted", "just before the stop", "after"])
    nodes.a.moderate(room, "delete_danmu", **old)
    wait_archived(nodes.b, room, ["just before the stop", "after"])
