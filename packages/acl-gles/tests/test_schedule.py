import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest

from acl.core.gpu.driver.grids import split_grid
from acl.gles import schedule
from acl.gles.schedule import Hazards


def waits(*dispatches):
    hazards = Hazards()
    return [hazards.must_wait(set(buffers), {buffers[-1]}) for buffers in dispatches]


def test_branches_that_read_one_tensor_need_no_barrier_until_they_join():
    assert waits((0, 1), (0, 2), (0, 3), (1, 2, 4), (3, 5)) == [False, False, False, True, False]


def test_overwriting_what_was_read_or_written_waits():
    assert waits((0, 1), (2, 0)) == [False, True]
    assert waits((0, 1), (2, 1)) == [False, True]


def test_a_barrier_comes_exactly_where_a_dispatch_conflicts_with_one_since_the_last():
    generator = random.Random(0)
    dispatches = [generator.sample(range(12), generator.randint(2, 4)) for _ in range(500)]
    overlapping = []
    for buffers, waited in zip(dispatches, waits(*dispatches)):
        assert waited == any(other[-1] in buffers or buffers[-1] in other for other in overlapping)
        overlapping = [buffers] if waited else [*overlapping, buffers]


def test_a_barrier_or_a_count_parts_every_two_dispatches_that_conflict():
    generator, dispatches = random.Random(0), []
    for _ in range(300):
        buffers, groups = generator.sample(range(14), 3), generator.randint(1, 5)
        fields = {"used": set(buffers), "written": {buffers[-1]}, "parts": [(b"", (groups, 2, 1))]}
        dispatches.append(SimpleNamespace(takes_turns=generator.random() < 0.8, groups=2 * groups, **fields))
    running = []  # since the last barrier
    for dispatch, wait in zip(dispatches, schedule.waits(dispatches), strict=True):
        running = [] if wait.has_barrier else running
        assert all(other.takes_turns == dispatch.takes_turns for other in running)
        ends = list(itertools.accumulate(other.groups for other in running))
        assert wait.groups_before in (0, *ends)
        assert not dispatch.takes_turns or wait.groups_in_all >= sum(other.groups for other in [*running, dispatch])
        for other, end in zip(running, ends):
            assert end <= wait.groups_before or not (other.written & dispatch.used or other.used & dispatch.written)
        running.append(dispatch)


@pytest.mark.parametrize("most_in_all", [None, 1, 3, 10])
def test_split_grids_cover_each_group_once(most_in_all):
    limit = 4, 3, 2
    for groups in itertools.product((1, 4, 9), (1, 7), (2, 3)):
        visits = np.zeros(groups, int)
        for first, counts in split_grid(groups, limit, most_in_all):
            assert most_in_all is None or np.prod(counts) <= most_in_all
            assert all(1 <= count <= most for count, most in zip(counts, limit))
            assert all(start + count <= end for start, count, end in zip(first, counts, groups))
            visits[tuple(slice(start, start + count) for start, count in zip(first, counts))] += 1
        assert (visits == 1).all()
