"""Likes, favourites and follows, and their counts."""

import random

import pytest
from support import ENCODINGS, eventually, in_parallel, pb, refused, unique

KINDS = {
    "like": (pb.MARK_KIND_LIKE, "/v1/posts/{}", "likes"),
    "favorite": (pb.MARK_KIND_FAVORITE, "/v1/posts/{}", "favorites"),
    "follow": (pb.MARK_KIND_FOLLOW, "/v1/users/{}", "followers"),
}


def mark(target, user, on=True, kind="like"):
    return {"kind": kind, "target": target, "user": user, "on": on}


@pytest.mark.parametrize("name", KINDS)
def test_a_mark_set_on_a_socket_reads_back_at_once_and_is_counted(a, b, post, user, name):
    kind, base, count = KINDS[name]
    here, there = a.viewer(user=user), b.viewer(user=user, encoding="json")
    for on in (True, False, True):
        here.mark(post, on, kind)
        assert there.marked(post, kind=kind) == [on]
        assert b.get(f"{base}/{count}/{{}}", post, user)["on"] == on
        eventually(lambda: b.get(f"{base}/counts", post)[count], int(on))


@pytest.mark.parametrize("name", KINDS)
def test_a_mark_set_over_http_is_set_and_never_flipped(a, b, post, user, name):
    kind, base, count = KINDS[name]
    viewer = b.viewer(user=user)
    for method in ("DELETE", "PUT", "PUT", "DELETE", "DELETE", "PUT"):
        a.call(method, f"{base}/{count}/{{}}", post, user)
        assert viewer.marked(post, kind=kind) == [method == "PUT"]
    eventually(lambda: b.get(f"{base}/counts", post)[count], 1)


def test_quick_changes_on_alternating_nodes_each_read_back_at_once(a, b, post, user):
    for turn in range(30):
        writer, reader = (a, b) if turn % 3 else (b, a)
        writer.like(post, user, on=turn % 2 == 0)
        assert reader.has_liked(post, user) == (turn % 2 == 0)


def test_of_changes_sent_without_waiting_the_last_holds(a, post):
    viewer = a.viewer()
    wishes = [{"kind": pb.MARK_KIND_LIKE, "target": post, "on": n % 2 == 1} for n in range(40)]
    for number in [viewer.send(set_mark=wish) for wish in wishes]:
        viewer.reply(number)
    assert viewer.marked(post) == [True]
    eventually(lambda: a.likes(post), 1)


def test_kinds_of_mark_on_one_id_are_independent(a, b, post):
    viewer = a.viewer()
    viewer.mark(post, kind=pb.MARK_KIND_FAVORITE)
    assert [viewer.marked(post, kind=kind) for kind, *_ in KINDS.values()] == [[0], [1], [0]]
    eventually(lambda: b.counts(post), {"likes": 0, "favorites": 1, "comments": 0})
    assert b.get("/v1/users/{}/counts", post) == {"followers": 0}


def test_a_count_equals_the_users_whose_mark_is_on_after_a_scramble(a, b, post):
    def scramble(number):
        choices = random.Random(number)
        for _ in range(8):
            on = choices.random() < 0.6
            choices.choice([a, b]).like(post, str(number), on)
        return on

    wishes = in_parallel(scramble, range(32))

    assert [b.has_liked(post, str(number)) for number in range(32)] == wishes
    eventually(lambda: [a.likes(post), b.likes(post)], [sum(wishes)] * 2)


def test_which_of_these_posts_have_i_liked(a, b, user):
    posts = [unique("post") for _ in range(1000)]
    a.post("/v1/marks", body={"marks": [mark(post, user) for post in posts[::7]]})
    a.like(posts[1], "someone else")
    expected = [number % 7 == 0 for number in range(1000)]

    assert b.viewer(user=user).marked(*posts) == expected
    query = {"kind": "like", "user": user, "targets": [*posts[:8], posts[0]]}
    assert b.post("/v1/marks/query", body=query)["on"] == [*expected[:8], True]


def test_a_batch_is_applied_in_order_and_counts_come_in_the_order_asked(a, b, post):
    other, untouched = unique("post"), unique("post")
    marks = [
        *(mark(post, "ann", on) for on in (True, False, True)),
        *(mark(post, "bob", on) for on in (True, False)),
        *(mark(other, user, kind="favorite") for user in ("ann", "bob")),
    ]
    a.post("/v1/marks", body={"marks": marks}, request_id=unique("request"))

    def counts():
        answer = b.post("/v1/counts", body={"posts": [other, untouched, post]})
        return [(each["likes"], each["favorites"]) for each in answer["counts"]]

    eventually(counts, [(0, 2), (0, 0), (1, 0)])


def test_a_batch_with_one_invalid_mark_applies_none(a, post):
    with refused("invalid", naming="marks[1]"):
        a.post("/v1/marks", body={"marks": [mark(post, "ann"), mark(post, ""), mark(post, "bob")]})
    assert [a.has_liked(post, user) for user in ("ann", "bob")] == [False, False]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_watcher_gets_a_posts_counts_soon_and_then_on_every_change(a, b, post, encoding):
    a.like(post, "ann")
    watcher = b.viewer(encoding=encoding)
    pushed = watcher.counts[post]

    def expect(likes, favorites):
        watcher.until(lambda: [(c.likes, c.favorites) for c in pushed[-1:]] == [(likes, favorites)])

    watcher.ask(watch={"post": post})
    expect(1, 0)
    a.put("/v1/posts/{}/favorites/bob", post)
    expect(1, 1)
    a.like(post, "ann", on=False)
    expect(0, 1)
    versions = [counts.version for counts in pushed]
    assert versions == sorted(set(versions))


def test_watchers_on_all_nodes_agree_and_get_totals_not_each_like(a, b, post):
    watchers = [node.viewer() for node in (a, b) * 5]
    for watcher in watchers:
        watcher.ask(watch={"post": post})
        watcher.until(lambda w=watcher: w.counts[post])
        assert watcher.counts[post][0].likes == 0

    a.post("/v1/marks", body={"marks": [mark(post, str(user)) for user in range(1000)]})

    for watcher in watchers:
        watcher.until(lambda w=watcher: w.counts[post][-1].likes == 1000)
        assert len(watcher.counts[post]) < 100
    assert len({watcher.counts[post][-1].version for watcher in watchers}) == 1


def test_unwatching_ends_the_counts(a, b, post):
    quitter, stayer = b.viewer(), b.viewer()
    for watcher in (quitter, stayer):
        watcher.ask(watch={"post": post})
    quitter.ask(unwatch={"post": post})

    a.like(post, "ann")

    stayer.until(lambda: any(counts.likes for counts in stayer.counts[post]))
    assert quitter.is_served()
    assert not any(counts.likes for counts in quitter.counts[post])
