import json
import shutil
import tracemalloc
from itertools import chain, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset

from robo_assets import RobotDataset, RunSampler
from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.loaders.repeats import Repeats
from robo_assets.loaders.weights import EpisodeWeights
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.lab import Lab
from robo_assets_tests.loaders.sets import write

CONFIG = """
[sets.plain]
export = ["lerobot_v3"]

[sets.heavy]
weights = [{ where = "dataset = 'ada/pick'", weight = 3 }]
export = ["lerobot_v3"]
without_weights = true

[sets.rules]
validation_share = 0.4
weights = [
    { where = "true", weight = 2 },
    { where = "num_frames = 15", weight = 0.25 },
    { where = "dataset = 'ada/pik'", weight = 5 },
]
"""


class Weighted:
    def __init__(self, lengths, weights):
        self.episode_weights = EpisodeWeights(np.array(lengths), np.array(weights, float))
        self.chances = np.repeat(weights, lengths) / np.dot(lengths, weights)

    def __len__(self):
        return len(self.chances)


def shares(dataset, world_size, **options):
    ranks = range(world_size)
    return [list(RunSampler(dataset, rank=r, world_size=world_size, **options)) for r in ranks]


def opened(folder, **options):
    return RobotDataset.open(folder, episode_ends=True, **options)


def recorded(lab):
    write(lab, SampleDataset(lengths=(8, 12), cameras=("top",)), "ada/pick")
    write(lab, SampleDataset(lengths=(15, 15, 10, 10, 5, 5), cameras=("top",), seed=1), "bob/stack")
    return lab


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    lab = recorded(Lab.create(tmp_path_factory.mktemp("weights") / "home"))
    lab.configure(CONFIG)
    built = lab.build("training_set", "lerobot_v3")
    assert set(built.outcomes.values()) == {"built"}, built.findings
    return lab, built


def test_build_shows_each_datasets_share_of_frames_and_of_draws(home):
    summary = home[0].manifest("training_set", "heavy").summary
    assert summary["shares"]["ada/pick"] == pytest.approx({"frames": 0.25, "draws": 0.5})
    output = summary["headline"]
    assert "ada/pick has 25.0% of the training frames, and 50.0% of the draws" in output
    assert "bob/stack has 75.0% of the training frames, and 50.0% of the draws" in output


def test_rules_multiply_and_leave_validation_alone(home):
    lab, _ = home
    rows = lab.sql("SELECT split, num_steps, weight FROM set_episodes WHERE set_name = 'rules'")
    assert {weight for _, _, weight in rows} == {0.5, 1, 2}
    for split, num_steps, weight in rows:
        assert weight == (1 if split == "validation" else 0.5 if num_steps == 15 else 2)
    held_out = opened(lab.out / "sets/rules", split="validation")
    assert sorted(RunSampler(held_out)) == list(range(len(held_out)))


def test_unused_rule_is_a_warning(home):
    [unused] = home[1].found("weight_unused")
    assert unused.severity == "warning"
    assert "Rule 3 of `weights` matches no training episode: dataset = 'ada/pik'." in unused.cause


def test_sampler_draws_a_set_by_its_weights(home):
    dataset = opened(home[0].out / "sets/heavy")
    drawn = [dataset.source(number).episode_id for number in RunSampler(dataset, run_length=4)]
    assert (len(drawn), sum("ada/pick" in episode_id for episode_id in drawn)) == (80, 40)


def test_plain_shuffle_follows_the_weights_and_reaches_every_sample(home):
    dataset = opened(home[0].out / "sets/heavy")
    drawn = [number for batch in DataLoader(dataset, 16, shuffle=True) for number in batch["index"]]
    assert np.bincount(drawn).tolist() == [3] * 20 + [1] * 60
    assert (len(dataset), dataset.num_frames) == (120, 80)


def test_repeat_leads_back_to_the_frame_that_it_shows(home):
    dataset = opened(home[0].out / "sets/heavy")
    for index in (79, 80, 101, 119, -1):
        sample = dataset[index]
        assert dataset.source(sample["index"]) == dataset.source(index)
        assert dataset.source(index).frame_index == sample["frame_index"]
        assert dataset[sample["index"]]["action"].equal(sample["action"])
    with pytest.raises(IndexError, match="the dataset has 120"):
        dataset[120]


@pytest.mark.parametrize("sampler", [DistributedSampler, RunSampler])
@pytest.mark.parametrize(
    "wrap", [lambda d: d, lambda d: Subset(d, range(len(d))), lambda d: ConcatDataset([d])]
)
def test_weights_apply_once_across_ranks_with_any_sampler_or_wrapper(home, sampler, wrap):
    dataset = opened(home[0].out / "sets/heavy")
    if sampler is RunSampler:
        ranks = shares(wrap(dataset), 2, run_length=1)
    else:
        ranks = [list(DistributedSampler(wrap(dataset), 2, rank)) for rank in range(2)]
    heavy = ["ada/pick" in dataset.source(index).episode_id for index in chain(*ranks)]
    assert np.mean(heavy) == 0.5


def test_weighted_false_lists_each_sample_once(home):
    dataset = opened(home[0].out / "sets/heavy", weighted=False)
    assert sorted(RunSampler(dataset)) == list(range(len(dataset))) == list(range(80))


@given(st.lists(st.tuples(st.integers(1, 40), st.floats(0.2, 5)), min_size=1, max_size=6))
def test_repeats_give_each_episode_its_weight_and_its_samples_equal_parts(episodes):
    lengths, weights = map(np.array, zip(*episodes, strict=True))
    repeats = Repeats(EpisodeWeights(lengths, weights))
    repeated = np.array([repeats[n] for n in range(len(repeats))], int)
    counts = np.split(1 + np.bincount(repeated, minlength=lengths.sum()), np.cumsum(lengths)[:-1])
    for own, weight in zip(counts, weights / weights.min(), strict=True):
        assert own.sum() == pytest.approx(len(own) * weight, abs=1.001)
        assert np.ptp(own) <= 1


def test_weights_too_far_apart_to_list_need_the_run_sampler(home, tmp_path):
    folder = shutil.copytree(home[0].out / "sets/heavy", tmp_path / "set")
    text = (folder / "index.json").read_text()
    (folder / "index.json").write_text(text.replace('"weight":3.0', '"weight":1e300'))
    dataset = opened(folder, data_root=home[0].root)
    with pytest.raises(RoboAssetsError, match=r"weights run from 1 to 1e\+300.*RunSampler"):
        DataLoader(dataset, shuffle=True)
    [batch] = DataLoader(dataset, 80, sampler=RunSampler(dataset, run_length=1))
    assert set(batch["index"].tolist()) == set(range(20))


def test_set_without_weights_keeps_its_order_and_its_saved_state(home):
    sampler, bare = RunSampler(opened(home[0].out / "sets/plain")), RunSampler(range(80))
    assert list(sampler) == list(bare)
    assert sampler.state_dict() == bare.state_dict()
    assert "weights" not in bare.state_dict()


def test_index_with_a_wrong_weight_is_refused(home, tmp_path):
    folder = shutil.copytree(home[0].out / "sets/heavy", tmp_path / "set")
    text = (folder / "index.json").read_text()
    (folder / "index.json").write_text(text.replace('"weight":3.0', '"weight":-3.0'))
    with pytest.raises(BadInput, match=r"index\.json: An episode's `weight` is not"):
        opened(folder, data_root=home[0].root)


@pytest.mark.parametrize("weight", ["0", "-1", "inf", "nan"])
def test_weight_must_be_finite_and_above_zero(lab, weight):
    lab.configure(f'[sets.mugs]\nweights = [{{ where = "true", weight = {weight} }}]')
    result = lab.cli("build")
    assert result.exit_code == 2
    assert f"[sets.mugs]: weights[0]: weight = {weight} must be a finite number" in result.output


def test_rules_that_cannot_be_used_fail_their_set(lab):
    huge = '{ where = "true", weight = 1e200 }'
    recorded(lab).configure(
        '[sets.typo]\nweights = [{ where = "datset = 1", weight = 2 }]\n'
        f"[sets.huge]\nweights = [{huge}, {huge}]"
    )
    built = lab.build("training_set")
    assert built.outcomes["training_set/typo"] == built.outcomes["training_set/huge"] == "failed"
    assert "In rule 1 of `weights`" in built.found("where_invalid")[0].cause
    assert "match lerobot/ada/pick#0 multiply to inf" in built.found("weight_invalid")[0].cause


@pytest.mark.parametrize(("run_length", "world_size"), [(1, 1), (8, 1), (4, 3)])
def test_each_samples_chance_follows_its_weight_up_to_an_episodes_edge(run_length, world_size):
    dataset, epochs = Weighted([21, 3, 30, 0, 13, 18], [1, 10, 1, 7, 0.5, 3]), 1000
    drawn = [
        list(chain(*shares(dataset, world_size, run_length=run_length, seed=seed)))
        for seed in range(epochs)
    ]
    counts = np.bincount(np.ravel(drawn), minlength=len(dataset))
    expected = dataset.chances * len(dataset) * epochs
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected)).all()


@given(
    episodes=st.lists(st.tuples(st.integers(1, 60), st.floats(1e-300, 1e300)), min_size=1),
    run_length=st.integers(1, 12),
    world_size=st.integers(1, 5),
    drop_last=st.booleans(),
)
def test_ranks_get_as_many_samples_as_without_weights(episodes, world_size, **options):
    dataset = Weighted(*zip(*episodes, strict=True))
    ours, plain = (shares(d, world_size, **options) for d in (dataset, range(len(dataset))))
    assert list(map(len, ours)) == list(map(len, plain))
    assert set(chain(*ours)) <= set(range(len(dataset)))


@pytest.mark.parametrize("run_length", [1, 8])
@pytest.mark.parametrize("world_size", [2, 7])
def test_no_sample_goes_to_two_ranks_and_each_rank_has_the_mix(run_length, world_size):
    dataset = Weighted([1003, 5000, 2001], [6, 1, 0.5])
    for seed in range(5):
        ranks = shares(dataset, world_size, run_length=run_length, seed=seed)
        assert sum(len(set(share)) for share in ranks) == len(set(chain(*ranks)))
        for share in ranks:
            assert np.mean(np.array(share) < 1003) == pytest.approx(0.5, abs=0.05)


def test_runs_are_neighbours():
    runs = np.reshape(list(RunSampler(Weighted([400, 400], [1, 3]))), (-1, 8))
    assert (np.diff(runs) % 400 == 1).all()


def test_order_is_fixed_by_seed_and_epoch_and_resumes():
    dataset = Weighted([3000, 1000], [1, 3])
    sampler, resumed = (RunSampler(dataset, run_length=2, seed=3) for _ in range(2))
    first, second = list(sampler), list(sampler)
    assert second != first != list(RunSampler(dataset, run_length=2, seed=4))
    sampler.set_epoch(0)
    assert list(islice(sampler, 2501)) == first[:2501]
    resumed.load_state_dict(json.loads(json.dumps(sampler.state_dict())))
    assert (list(resumed), list(resumed)) == (first[2501:], second)


def test_state_of_other_weights_is_refused():
    datasets = [Weighted([5, 5], [1, 3]), Weighted([5, 5], [1, 2]), range(10)]
    for saved, loading in [(0, 1), (0, 2), (2, 0)]:
        with pytest.raises(ValueError, match="weights have changed"):
            RunSampler(datasets[loading]).load_state_dict(RunSampler(datasets[saved]).state_dict())


def test_memory_does_not_grow_with_the_weights():
    dataset = Weighted([1_000_000] * 2, [1, 1e9])
    tracemalloc.start()
    next(iter(RunSampler(dataset)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * len(dataset)
