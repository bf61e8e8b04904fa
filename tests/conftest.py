"""One API server for the whole session, and an empty cluster on it for each test."""

import pytest

from harness.cluster import Cluster
from harness.control_plane import ControlPlane

LOG_TAIL_LINES = 30


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def cluster(plane, tmp_path):
    plane.reset()
    with Cluster(plane, tmp_path) as cluster:
        yield cluster
        # pytest shows this only for a test that failed.
        for process in cluster.processes:
            print(
                f"--- {process.log_path}", *process.log().splitlines()[-LOG_TAIL_LINES:], sep="\n"
            )
