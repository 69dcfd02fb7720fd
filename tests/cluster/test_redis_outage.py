"""Redis holds nothing that is not elsewhere: without it, marks go on and counts tell the truth."""

import time

import pytest
from support import eventually, unique

from localcluster import Redis

from .checks import (
    Traffic,
    expect_healthy,
    expect_likes,
    expect_read_back,
    expect_taps,
    fresh_likes,
    like_all,
    readiness,
    users,
)
from .nodes import RECOVERY


@pytest.fixture
def cluster(new_cluster, tmp_path):
    redis = Redis(tmp_path / "redis").start()
    yield new_cluster(redis=redis).start()
    redis.kill()


@pytest.fixture(params=[("kill", "start"), ("freeze", "thaw")], ids=["killed", "frozen"])
def outage(request, cluster):
    return [getattr(cluster.redis, name) for name in request.param]


def test_without_redis_marks_are_accepted_read_back_and_counted(cluster, outage, room, post):
    begin, end = outage
    a, b, unread = cluster.a, cluster.b, unique("post")
    viewer = b.viewer(room)
    like_all(a, post, ["ann", *users(49)])
    like_all(a, unread, users(20))
    a.tap(room, 10)
    expect_likes(cluster, post, 50)
    eventually(lambda: cluster.saved_likes(unread), (20, 20))

    begin()

    assert b.likes(post) == 50
    assert b.likes(unread) == 20
    for user, on in [("bob", True), ("ann", False), ("cy", True)]:
        a.like(post, user, on)
        expect_read_back(cluster, post, user, on)
    a.tap(room, 5)
    assert a.say(room, "still here")
    assert viewer.catch_up(room).texts(room) == ["still here"]
    eventually(lambda: [b.likes(post), b.room(room)["taps"]], [51, 15])
    eventually(lambda: readiness(a), (200, ["redis"]))

    end()

    expect_healthy(cluster)
    expect_likes(cluster, post, 51)
    expect_taps(cluster, room, 15)
    viewer.until(lambda: viewer.totals(room).taps == 15, RECOVERY)
    cluster.cached_key(post)
    like_all(b, post, ["ann", "bob", *users(49)])
    expect_likes(cluster, post, 52)


def test_a_watcher_gets_the_counts_that_changed_while_redis_was_away(cluster, outage, post):
    begin, end = outage
    watcher = cluster.b.viewer()
    watcher.ask(watch={"post": post})
    pushed = watcher.counts[post]
    cluster.a.like(post, "ann")
    watcher.until(lambda: pushed and pushed[-1].likes == 1)
    before = len(pushed)

    begin()
    like_all(cluster.a, post, users(10))
    eventually(lambda: cluster.saved_likes(post), (11, 11))
    end()

    watcher.until(lambda: (pushed[-1].likes, pushed[-1].stale) == (11, False), RECOVERY)
    assert all(counts.likes for counts in pushed[before:])


def test_counts_end_exact_after_an_outage_under_traffic(cluster, outage):
    begin, end = outage
    with Traffic(cluster) as traffic:
        traffic.flow()
        begin()
        traffic.flow()
        end()
        expect_healthy(cluster)
        traffic.flow()
    traffic.expect_exact()


def test_counts_end_exact_when_redis_is_flushed_again_and_again_under_traffic(cluster):
    with Traffic(cluster) as traffic:
        for _ in range(5):
            traffic.flow()
            cluster.redis.command("FLUSHALL")
            cluster.redis.command("SCRIPT", "FLUSH")
        traffic.flow()
    traffic.expect_exact()


def test_a_flush_loses_no_mark_and_makes_up_no_zero(cluster, post):
    like_all(cluster.a, post, users(300))
    expect_likes(cluster, post, 300)
    cluster.a.like(post, "ann")

    cluster.redis.command("FLUSHALL")

    expect_read_back(cluster, post, "ann", True)
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        assert {node.likes(post) for node in cluster.gateways} <= {300, 301}
    expect_likes(cluster, post, 301)


def test_marks_that_only_kafka_has_outlive_redis_and_the_aggregator(cluster, post):
    cluster.aggregator.stop()
    like_all(cluster.a, post, users(100))

    cluster.redis.command("FLUSHALL")

    assert fresh_likes(cluster.b, post) in (100, "stale", "unavailable")
    cluster.aggregator.start()
    expect_likes(cluster, post, 100)


def test_a_redis_that_is_out_of_memory_costs_no_mark(cluster, post):
    like_all(cluster.a, post, users(10))
    expect_likes(cluster, post, 10)
    cluster.cached_key(post)

    cluster.redis.command("CONFIG", "SET", "maxmemory", 1)

    cluster.a.like(post, "ann")
    expect_read_back(cluster, post, "ann", True)
    eventually(lambda: fresh_likes(cluster.b, post) in (11, "stale"))
    cluster.redis.command("CONFIG", "SET", "maxmemory", 0)
    expect_likes(cluster, post, 11)
