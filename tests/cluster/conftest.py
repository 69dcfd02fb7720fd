"""A test that disturbs a service brings its own, and shares the other two with the whole run."""

import pytest

pytest.register_assert_rewrite("cluster.checks", "cluster.nodes")

from .nodes import Cluster  # noqa: E402


@pytest.fixture
def new_cluster(services, tmp_path_factory):
    """Makes a cluster, not yet started, for this test alone."""
    made = []

    def make(kafka=services[0], redis=services[1], sql=services[2], **options):
        made.append(Cluster(tmp_path_factory.mktemp("nodes"), (kafka, redis, sql), **options))
        return made[-1]

    yield make
    for cluster in made:
        cluster.kill()
    for cluster in made:
        cluster.finish_test()


@pytest.fixture(scope="module")
def three_gateways(services, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("nodes"), services, gateways=3)
    yield cluster
    cluster.kill()


@pytest.fixture
def trio(three_gateways):
    """Shared within a file. Whatever a test kills is started again for the next."""
    yield three_gateways.start()
    three_gateways.finish_test()
