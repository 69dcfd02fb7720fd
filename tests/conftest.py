"""Every test that takes `a`, `b`, `deployment` or `deploy` runs embedded and as a cluster.

`-k cluster` runs the second half, and `-k "not cluster"` all that needs no Kafka, Redis or MariaDB.
"""

import pytest
from support import BINARY, Deployment, unique

from localcluster import Group, Kafka, MariaDB, Redis


def pytest_sessionstart():
    if not BINARY.is_file():
        raise pytest.UsageError(f"{BINARY} is missing: run `cargo build`, or set TEST_BINARY")


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """Kafka, Redis and MariaDB. The whole run shares them, so no test may disturb them."""
    home = tmp_path_factory.mktemp("services")
    with Group(Kafka(home / "kafka"), Redis(home / "redis"), MariaDB(home / "sql")) as group:
        yield group.members


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def new_deployment(request, tmp_path_factory):
    services = request.getfixturevalue("services") if request.param == "cluster" else None
    return lambda **settings: Deployment(
        tmp_path_factory.mktemp(request.param), services, **settings
    )


@pytest.fixture(scope="session")
def shared_deployment(new_deployment):
    """Keeps the default deployment running, and the latest one with settings of its own."""
    running = {}

    def get(settings):
        key = tuple(sorted(settings.items()))
        if key not in running:
            for other in [other for other in running if other and key]:
                running.pop(other).kill()
            running[key] = new_deployment(**settings)
        return running[key].start()

    yield get
    for deployment in running.values():
        deployment.kill()


@pytest.fixture
def deployment(request, shared_deployment):
    """Shared among tests with the same `settings` marks, so ids must be unique."""
    marks = reversed(list(request.node.iter_markers("settings")))
    deployment = shared_deployment({k: v for mark in marks for k, v in mark.kwargs.items()})
    yield deployment
    deployment.finish_test()
    assert all(server.running for server in deployment.servers)


@pytest.fixture
def deploy(new_deployment):
    """Starts a deployment for this test alone, which may stop, kill and restart its nodes."""
    started = []

    def start(**settings):
        started.append(new_deployment(**settings))
        return started[-1].start()

    yield start
    for deployment in started:
        deployment.kill()
    for deployment in started:
        deployment.finish_test()


@pytest.fixture
def a(deployment):
    return deployment.a


@pytest.fixture
def b(deployment):
    return deployment.b


@pytest.fixture
def room():
    return unique("room")


@pytest.fixture
def post():
    return unique("post")


@pytest.fixture
def user():
    return unique("user")
