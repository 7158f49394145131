from itertools import chain, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from robo_assets.loaders import RunSampler

shapes = {
    "samples": st.integers(0, 300),
    "run_length": st.integers(1, 12),
    "world_size": st.integers(1, 5),
}


def ranks(samples, world_size, **options):
    return [
        RunSampler(range(samples), rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


@given(**shapes)
def test_ranks_together_give_every_sample_once(samples, run_length, world_size):
    samplers = ranks(samples, world_size, run_length=run_length)
    shares = [list(sampler) for sampler in samplers]
    assert sorted(chain(*shares)) == list(range(samples))
    assert list(map(len, shares)) == list(map(len, samplers))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@given(**shapes)
def test_drop_last_makes_the_shares_equal(samples, run_length, world_size):
    shares = [list(s) for s in ranks(samples, world_size, run_length=run_length, drop_last=True)]
    assert {len(share) for share in shares} == {samples // world_size}
    assert len(set(chain(*shares))) == samples - samples % world_size


def test_runs_are_neighbours_and_line_up_with_batches():
    runs = np.reshape(list(RunSampler(range(20_003), run_length=8))[:20_000], (-1, 8))
    assert (np.diff(runs) % 20_003 == 1).all()
    assert abs(np.corrcoef(runs[:-1, 0], runs[1:, 0])[0, 1]) < 0.1


def test_order_depends_on_seed_and_epoch_alone():
    sampler = RunSampler(range(400), seed=3)
    first, second = list(sampler), list(sampler)
    assert first != second
    assert first != list(RunSampler(range(400), seed=4))
    again = RunSampler(range(400), seed=3)
    again.set_epoch(1)
    assert list(again) == second


def test_runs_start_elsewhere_in_other_epochs():
    sampler = RunSampler(range(400))
    assert len({next(iter(list(sampler))) % 8 for _ in range(40)}) == 8


@pytest.mark.parametrize("taken", [0, 5, 8200, 9000])
def test_resumes_in_the_middle_of_an_epoch(taken):
    def sampler():
        return RunSampler(range(18_000), rank=1, world_size=2)

    unbroken, broken, resumed = sampler(), sampler(), sampler()
    list(broken)
    before = list(islice(broken, taken))
    resumed.load_state_dict(broken.state_dict())
    list(unbroken)
    assert before + list(resumed) == list(unbroken)
    assert list(resumed) == list(unbroken)


def test_a_look_at_the_first_batch_loses_no_sample():
    sampler = RunSampler(range(50))
    next(iter(sampler))
    assert list(sampler) == list(RunSampler(range(50)))


def test_workers_keep_the_order_and_resume_by_count():
    sampler = RunSampler(range(100))
    sampler.set_epoch(0, start_index=32)
    loader = DataLoader(range(100), batch_size=16, sampler=sampler, num_workers=2)
    assert np.concatenate(list(loader)).tolist() == list(RunSampler(range(100)))[32:]


def test_state_of_another_order_is_refused():
    with pytest.raises(ValueError, match="saved with samples=100, but this sampler has 101"):
        RunSampler(range(101)).load_state_dict(RunSampler(range(100)).state_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run_length": 0}, "run_length=0"),
        ({"rank": 2, "world_size": 2}, "rank=2"),
        ({"world_size": 2}, "both or neither"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        RunSampler(range(10), **options)
