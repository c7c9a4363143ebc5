"""A real cluster of separate processes on loopback."""

import os
import signal

import groundshift
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import band, features, village, write_pair


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Shifted, so that houses lie on the borders between chunks."""
    folder = tmp_path_factory.mktemp("scene")
    paths = write_pair(
        folder, *(np.tile(np.roll(image, 330, 1), (1, 3, 1)) for image in village()[:2]), tiled=True
    )
    return paths, groundshift.detect(*paths, folder / "alone")


def assert_equal(run, alone):
    assert np.array_equal(band(run), band(alone))
    assert [f["shape"] for f in features(run)] == [f["shape"] for f in features(alone)]
    assert len(features(run)) > 60


def test_a_killed_worker_does_not_change_the_result(scene, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(event):
            if event.text == "Detecting changes" and event.fraction > 0.2 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        run = groundshift.detect(
            *scene[0], tmp_path / "run", scheduler=cluster.scheduler_address, listener=kill_one
        )
    assert not victims
    assert_equal(run, scene[1])


def test_a_local_cluster(scene, tmp_path):
    assert_equal(groundshift.detect(*scene[0], tmp_path / "run", scheduler="local"), scene[1])


def test_a_bad_address_is_refused(scene, tmp_path):
    with pytest.raises(groundshift.GroundshiftError, match="No Dask scheduler"):
        groundshift.detect(*scene[0], tmp_path / "run", scheduler="nonsense://127.0.0.1")
