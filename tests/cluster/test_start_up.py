"""The first start, and starts that cannot succeed."""

import secrets

import pytest
from support import eventually

from localcluster import Redis, free_port

from .checks import expect_healthy, expect_likes, expect_working, like_all, readiness, users
from .nodes import PARTITIONS, RECOVERY, failed_starts


def test_nodes_that_start_at_once_on_nothing_all_come_up_as_one_cluster(new_cluster, room):
    cluster = new_cluster(gateways=4, aggregators=2)
    assert cluster.query("SHOW TABLES") == []

    cluster.start()

    assert len({node.say(room, "hello")["epoch"] for node in cluster.gateways}) == 1
    eventually(lambda: len(cluster.a.get("/v1/nodes")["nodes"]), 4)
    expect_working(cluster)


def test_a_mismatched_partition_count_is_refused_with_both_numbers(trio, tmp_path):
    for error in failed_starts(trio, tmp_path, OVATION_PARTITIONS="7"):
        assert "partitions" in error
        assert {str(PARTITIONS), "7"} <= set(error.split())
    expect_working(trio)


def test_another_clusters_database_is_refused(trio, tmp_path):
    for error in failed_starts(trio, tmp_path, OVATION_NAMESPACE=f"{trio.namespace}x"):
        assert "namespace" in error
    expect_working(trio)


def test_an_unreachable_broker_is_named(new_cluster, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    for error in failed_starts(new_cluster(), tmp_path, OVATION_KAFKA=address):
        assert "kafka" in error.lower()
        assert address in error


@pytest.mark.parametrize("login", [":{}@", ""], ids=["wrong", "missing"])
def test_a_bad_redis_password_is_named_but_not_quoted(new_cluster, tmp_path, login):
    wrong = secrets.token_hex(8)
    with Redis(tmp_path / "redis", password=secrets.token_hex(8)) as redis:
        url = f"redis://{login.format(wrong)}{redis.address}"
        for error in failed_starts(new_cluster(redis=redis), tmp_path, wrong, OVATION_REDIS=url):
            assert "redis" in error.lower()
            assert "auth" in error.lower() or "password" in error.lower()


def test_a_wrong_sql_password_is_named_but_not_quoted(new_cluster, tmp_path):
    cluster, wrong = new_cluster(), secrets.token_hex(8)
    url = cluster.settings["OVATION_SQL"].replace(cluster.sql.password, wrong)
    for error in failed_starts(cluster, tmp_path, wrong, OVATION_SQL=url):
        assert "denied" in error.lower()


def test_a_bad_kafka_option_is_named_but_its_value_is_not(new_cluster, tmp_path):
    secret = secrets.token_hex(8)
    options = {"OVATION_KAFKA_OPTIONS": f"sasl.pasword={secret}"}
    for error in failed_starts(new_cluster(), tmp_path, secret, **options):
        assert "sasl.pasword" in error


def test_nodes_start_without_redis_and_use_it_when_it_comes(new_cluster, tmp_path, post):
    redis = Redis(tmp_path / "redis")
    cluster = new_cluster(redis=redis).start()
    eventually(lambda: readiness(cluster.a), (200, ["redis"]), RECOVERY)
    like_all(cluster.a, post, users(10))

    with redis:
        expect_healthy(cluster)
        expect_likes(cluster, post, 10)
        cluster.cached_key(post)
