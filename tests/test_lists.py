"""Paged lists of marks."""

import pytest
from support import eventually, pb, refused, unique


def socket_pages(viewer, **query):
    pages = [viewer.ask(list_marks=query).page]
    while pages[-1].next:
        pages.append(viewer.ask(list_marks={**query, "after": pages[-1].next}).page)
    return [list(page.ids) for page in pages]


def like_all(node, post, users):
    marks = [{"kind": "like", "target": post, "user": user, "on": True} for user in users]
    node.post("/v1/marks", body={"marks": marks})


def likers(node, post, **query):
    return [
        user for page in node.pages("ids", "/v1/posts/{}/likes", post, **query) for user in page
    ]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/v1/posts/{}/likes", pb.MARK_KIND_LIKE),
        ("/v1/posts/{}/favorites", None),
        ("/v1/users/{}/followers", pb.MARK_KIND_FOLLOW),
    ],
    ids=["likers", "favoriters", "followers"],
)
def test_those_who_marked_a_target_are_listed_newest_first(a, b, post, path, kind):
    for user in "caebd":
        a.put(path + "/{}", post, user)

    expected = [["d", "b"], ["e", "a"], ["c"]]
    eventually(lambda: b.pages("ids", path, post, limit=2), expected)
    if kind:
        assert socket_pages(b.viewer(), kind=kind, target=post, limit=2) == expected


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("likes", pb.MARK_KIND_LIKE),
        ("favorites", pb.MARK_KIND_FAVORITE),
        ("following", pb.MARK_KIND_FOLLOW),
    ],
)
def test_what_a_user_marked_is_listed_newest_first(a, b, user, name, kind):
    targets, viewer = [unique("target") for _ in range(4)], a.viewer(user=user)
    for target in targets:
        viewer.mark(target, kind=kind)

    expected = [[targets[3], targets[2]], [targets[1], targets[0]]]
    eventually(lambda: b.pages("ids", "/v1/users/{}/{}", user, name, limit=2), expected)
    assert socket_pages(viewer, kind=kind, user=user, limit=2) == expected


def test_marks_of_one_instant_are_paged_without_loss_or_repeat(a, b, post):
    users = [f"user-{number:03}" for number in range(120)]
    like_all(a, post, users)
    eventually(lambda: sorted(likers(b, post, limit=7)), users)
    assert [len(page) for page in b.pages("ids", "/v1/posts/{}/likes", post)] == [50, 50, 20]


def test_an_unlike_leaves_the_list_and_a_repeated_like_keeps_its_place(a, b, post):
    for user, on in [("ann", 1), ("bob", 1), ("cy", 1), ("ann", 1), ("bob", 0), ("dee", 1)]:
        a.like(post, user, on)
    eventually(lambda: likers(b, post), ["dee", "cy", "ann"])


def test_changes_between_pages_neither_repeat_nor_hide_the_others(a, b, post):
    for user in "abcdef":
        a.like(post, user)
    eventually(lambda: likers(b, post), list("fedcba"))
    first = b.get("/v1/posts/{}/likes", post, limit=3)

    a.like(post, "d", on=False)
    like_all(a, post, ["x", "y"])
    eventually(lambda: len(likers(b, post)), 7)

    assert b.get("/v1/posts/{}/likes", post, after=first["next"])["ids"] == list("cba")


def test_an_unknown_post_has_an_empty_list(a, post):
    assert a.get("/v1/posts/{}/likes", post) == {"ids": [], "next": None}


def test_only_follows_can_be_listed_for_another_user(a, user):
    stranger = a.viewer()
    for kind in (pb.MARK_KIND_LIKE, pb.MARK_KIND_FAVORITE):
        with refused("forbidden"):
            socket_pages(stranger, kind=kind, user=user)
    assert socket_pages(stranger, kind=pb.MARK_KIND_FOLLOW, user=user) == [[]]


@pytest.mark.parametrize("query", [{"limit": 1001}, {"after": "nonsense"}], ids=["limit", "after"])
def test_a_bad_page_request_is_refused(a, post, query):
    [field] = query
    with refused("invalid", naming=field):
        a.get("/v1/posts/{}/likes", post, **query)
    with refused("invalid", naming=field):
        socket_pages(a.viewer(), kind=pb.MARK_KIND_LIKE, target=post, **query)
