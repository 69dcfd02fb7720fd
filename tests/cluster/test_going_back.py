"""A log that goes back in time, and an aggregator that stands still."""

import shutil

import pytest
from support import eventually, outcome, refused

from localcluster import Kafka

from .checks import Traffic, expect_healthy, expect_likes, like_all, users
from .nodes import PARTITIONS, RECOVERY


@pytest.fixture
def kafka(tmp_path):
    broker = Kafka(tmp_path / "kafka")
    yield broker.start()
    broker.kill()


def test_no_mark_is_acknowledged_once_the_ledger_is_behind_the_fold(
    kafka, new_cluster, tmp_path, post
):
    cluster = new_cluster(kafka=kafka).start()
    data, backup = kafka.directory / "data", tmp_path / "backup"
    like_all(cluster.a, post, ["ann"])
    kafka.freeze()
    shutil.copytree(data, backup)
    kafka.thaw()
    # One record each, and far more than the attempts below can make up for.
    for user in users(100):
        like_all(cluster.a, post, [user])
    expect_likes(cluster, post, 101)

    # One gateway lives through the loss. The other can learn of it only from SQL.
    cluster.b.kill()
    kafka.kill()
    eventually(cluster.a.ready, False, RECOVERY)
    shutil.rmtree(data)
    backup.rename(data)
    kafka.start()
    cluster.start()
    expect_healthy(cluster)

    for node in cluster.gateways:

        def has_noticed(node=node):
            assert outcome(node.like, post, "late") in ("outcome_unknown", "unavailable")
            return node.metric("ovation_log_losses_total") == 1

        eventually(has_noticed, timeout=RECOVERY)
        with refused("unavailable", naming="lost records"):
            node.like(post, "later")
    assert cluster.saved_likes(post) == (101, 101)


def test_sql_ends_exact_while_a_replaced_aggregator_is_still_frozen(new_cluster):
    cluster = new_cluster(aggregators=2).start()
    sleeper, other = cluster.aggregators

    def owned(*nodes):
        return [node.metric("ovation_partitions_owned") for node in nodes]

    eventually(lambda: owned(sleeper, other), [PARTITIONS / 2] * 2, RECOVERY)
    with Traffic(cluster) as traffic:
        traffic.flow(20)
        sleeper.freeze()
        eventually(lambda: owned(other), [PARTITIONS], RECOVERY)
        traffic.flow()
    traffic.expect_exact()

    sleeper.thaw()
    eventually(lambda: owned(sleeper, other), [PARTITIONS / 2] * 2, RECOVERY)
    traffic.expect_exact()
