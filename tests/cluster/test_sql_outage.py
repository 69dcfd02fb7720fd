"""Without SQL, danmu and whatever is in Redis go on, and nothing is made up about the rest."""

import pytest
from support import eventually, unique

from localcluster import MariaDB

from .checks import (
    Traffic,
    expect_healthy,
    expect_likes,
    expect_taps,
    fresh_likes,
    fresh_mark,
    fresh_taps,
    like_all,
    readiness,
    until_done,
    users,
)
from .nodes import RECOVERY, ROOM


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    server = MariaDB(tmp_path_factory.mktemp("sql"))
    yield server
    server.kill()


@pytest.fixture
def cluster(new_cluster, sql):
    yield new_cluster(sql=sql.start()).start()
    sql.thaw()


@pytest.mark.parametrize(
    ("begin", "end"), [("kill", "start"), ("freeze", "thaw")], ids=["killed", "frozen"]
)
def test_without_sql_danmu_and_the_counts_in_redis_go_on(cluster, sql, begin, end, room, post):
    a, b, cold = cluster.a, cluster.b, unique("post")
    like_all(a, post, users(10))
    like_all(a, cold, users(20))
    a.tap(room, 1)
    eventually(lambda: [cluster.saved_likes(each) for each in (post, cold)], [(10, 10), (20, 20)])
    cluster.cached_key(post)
    cluster.cached_key(room, ROOM)
    cluster.redis.command("DEL", cluster.cached_key(cold))

    getattr(sql, begin)()

    viewer = b.viewer(room)
    assert a.viewer(room).say(room, "meanwhile").offset
    assert viewer.catch_up(room).texts(room) == ["meanwhile"]
    like_all(a, post, users(15))
    a.tap(room, 2)
    eventually(lambda: [fresh_likes(b, post), fresh_taps(b, room)], [15, 3])
    assert [fresh_mark(b, post, user) for user in ("0", "nobody")] == [True, False]

    assert fresh_likes(b, cold) in ("stale", "unavailable")
    assert fresh_mark(b, cold, "0") in ("stale", "unavailable")
    a.like(cold, "ann")
    assert b.has_liked(cold, "ann") is True
    eventually(lambda: readiness(b), (200, ["sql"]))

    getattr(sql, end)()

    expect_healthy(cluster)
    expect_likes(cluster, post, 15)
    expect_likes(cluster, cold, 21)
    expect_taps(cluster, room, 3)
    eventually(
        lambda: [each["text"] for each in until_done(b.get, "/v1/rooms/{}/danmu", room)["danmu"]],
        ["meanwhile"],
        RECOVERY,
    )


def test_counts_end_exact_after_sql_crashes_under_traffic(cluster, sql):
    with Traffic(cluster) as traffic:
        traffic.flow()
        sql.kill()
        traffic.flow()
        # Now Kafka alone has the latest marks.
        cluster.redis.command("DEL", *cluster.redis.command("KEYS", f"{cluster.namespace}:*"))
        traffic.flow()
        sql.start()
        traffic.flow()
    traffic.expect_exact()
