"""Kafka with TLS and SASL, and Redis with a password and TLS."""

import secrets

import pytest

from localcluster import Certificates, Group, Redis, SecureKafka

from .checks import expect_healthy, expect_working
from .nodes import failed_starts


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    home = tmp_path_factory.mktemp("secured")
    kafka = SecureKafka(home / "kafka")
    redis = Redis(home / "redis", password=secrets.token_hex(8), tls=True)
    Group(kafka, redis).start()
    yield {"kafka": kafka, "redis": redis}
    Group(kafka, redis).kill()


@pytest.fixture
def cluster(new_cluster, secured):
    return new_cluster(**secured)


def kafka_options(cluster, old, new):
    options = cluster.settings["OVATION_KAFKA_OPTIONS"]
    return {"OVATION_KAFKA_OPTIONS": options.replace(str(old), str(new))}


def test_a_cluster_works_over_tls_and_logs_no_password(cluster):
    expect_working(cluster.start())

    cluster.redis.restart()

    expect_healthy(cluster)
    expect_working(cluster)
    cluster.reconcile()
    for service in (cluster.kafka, cluster.redis, cluster.sql):
        assert service.password not in cluster.logs()


def test_a_wrong_kafka_password_is_named_but_not_quoted(cluster, tmp_path):
    wrong = secrets.token_hex(8)
    options = kafka_options(cluster, cluster.kafka.password, wrong)
    for error in failed_starts(cluster, tmp_path, wrong, **options):
        assert "kafka" in error.lower()
        assert "authentication" in error.lower()


def test_a_broker_with_an_untrusted_certificate_is_refused(cluster, tmp_path):
    options = kafka_options(
        cluster, cluster.kafka.certificates.ca, Certificates(tmp_path / "ca").ca
    )
    for error in failed_starts(cluster, tmp_path, **options):
        assert "kafka" in error.lower()
        assert "certificate" in error.lower()
