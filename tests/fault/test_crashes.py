"""Invariants 1, 3, 4 and 5, with a writer that fails or dies at each point of a workload."""

import itertools
import os
import random
import signal
import time
from contextlib import suppress

import pytest
from faults import HDF5_ERRORS, Child
from harness import store_file
from stores import beside, is_remote
from survival import check_survival, native_states
from workloads import WORKLOADS, Session, prepare

KILL_ROUNDS = int(os.environ.get("VOL_ZARR_KILL_ROUNDS", 14))
ALLOCATION_STEP = int(os.environ.get("VOL_ZARR_ALLOCATION_STEP", 53))

# A crash may leave chunks with no metadata, which zarr-python remarks on.
pytestmark = pytest.mark.filterwarnings("ignore:Object at", "ignore:.*fork:DeprecationWarning")


def start_writer(store, options, steps, mode=None, nth=0):
    """Runs a workload on a fresh store, in a child."""
    with store_file(store, "w", options) as file:
        prepare(file)

    def work(child):
        child.arm(mode, nth)
        session = None
        try:
            session = Session(lambda mode: store_file(store, mode, options))
            for step in [*steps, lambda session: session.file.close()]:
                step(session)
                child.count_step()
        except HDF5_ERRORS:
            if not child.fault_fired:
                raise
            with suppress(*HDF5_ERRORS):
                if session:
                    session.file.close()

    return Child(work)


def check_every_point(store, tmp_path, options, workload, mode, step=1):
    steps = WORKLOADS[workload]
    states = native_states(steps, tmp_path / "native.h5")
    for nth in itertools.count(1, step):
        writer = start_writer(beside(store, nth), options, steps, mode, nth)
        status = writer.wait()
        try:
            assert status == (-signal.SIGKILL if mode == "stop" and writer.fault_fired else 0)
            check_survival(
                beside(store, nth), options, steps, states, writer.steps_done, status == 0
            )
        except Exception as error:
            error.add_note(f"{mode} at operation {nth}, after {writer.steps_done} steps")
            raise
        if not writer.fault_fired:
            assert nth > 1 and writer.steps_done == len(steps) + 1
            return


@pytest.mark.parametrize("workload", WORKLOADS)
def test_store_survives_a_stop_at_every_operation(store, tmp_path, workload):
    check_every_point(store, tmp_path, "", workload, "stop")


@pytest.mark.parametrize("workload", ["overwrite", "append", "shrink_and_regrow"])
def test_shards_survive_a_stop_at_every_operation(local_store, tmp_path, workload):
    check_every_point(local_store, tmp_path, "chunks=shard", workload, "stop")


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("mode", ["fail_once", "fail_from_then_on"])
def test_failed_operation_is_reported_or_made_good(local_store, tmp_path, workload, mode):
    check_every_point(local_store, tmp_path, "", workload, mode)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_failed_allocation_is_reported_or_made_good(local_store, tmp_path, workload):
    check_every_point(local_store, tmp_path, "", workload, "fail_allocation", ALLOCATION_STEP)


def test_store_survives_kill_at_random_moments(store, tmp_path):
    """Only a kill that comes before the close has returned counts as a round."""
    states = {name: native_states(steps, tmp_path / name) for name, steps in WORKLOADS.items()}
    latest = dict.fromkeys(WORKLOADS, 0.2 if is_remote(store) else 0.02)
    moments = random.Random(1)
    rounds = 0
    for number, (name, steps) in enumerate(itertools.cycle(WORKLOADS.items())):
        options = moments.choice(["", "chunks=shard"])
        writer = start_writer(beside(store, number), options, steps)
        time.sleep(moments.uniform(0, latest[name]))
        os.kill(writer.pid, signal.SIGKILL)
        assert writer.wait() in (0, -signal.SIGKILL)
        check_survival(beside(store, number), options, steps, states[name], writer.steps_done)
        # This settles where about one kill in eight is too late, whatever the machine's speed.
        in_time = writer.steps_done <= len(steps)
        latest[name] *= 1.05 if in_time else 0.7
        rounds += in_time
        if rounds == KILL_ROUNDS:
            return
