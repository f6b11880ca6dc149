import contextlib
import os

import psutil
import pytest

from tests.machines.servers import Cluster, Sshd
from tests.machines.talking import relays_of


@pytest.fixture(scope="session")
def whole_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture
def cluster(whole_cluster):
    yield whole_cluster
    whole_cluster.run("scancel", "--user=root")
    whole_cluster.wait_for_node()


@pytest.fixture
def far(request, tmp_path, home):
    """An SSH machine, which reaches the cluster if the test has one."""
    conf = request.getfixturevalue("cluster").conf if "cluster" in request.fixturenames else ""
    server = Sshd(tmp_path / "far", conf)
    server.start()
    yield server
    server.stop()
    for relay in relays_of(home):
        with contextlib.suppress(psutil.Error):
            relay.kill()


@pytest.fixture(autouse=True)
def apart():
    assert os.uname().nodename == "localhost" and list(psutil.net_if_addrs()) == ["lo"], (
        "Use make test-machines."
    )
