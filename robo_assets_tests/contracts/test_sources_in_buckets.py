"""Every source gives from a bucket what it gives from the disk."""

import shutil
from collections import Counter

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.build.planning.inventory import PIPELINE_OF
from robo_assets_tests.contracts.source_samples import SOURCES
from robo_assets_tests.lab import Lab, tree

_EPISODES = "SELECT episode_id, status, num_frames, task FROM episodes ORDER BY ALL"
_RULES = "SELECT rule, episode_id FROM findings ORDER BY ALL"


def served(lab, source):
    if not source.fps:
        return sorted(content for name, content in tree(lab.out).items() if name.endswith(".pt"))
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1)
    samples = [
        {key: np.asarray(one) for key, one in dataset[n].items()} for n in range(len(dataset))
    ]
    assert samples
    return samples, tree(lab.out / "lerobot_v3/s")


@pytest.mark.parametrize(
    "source", [one for one in SOURCES if one.name != "toy"], ids=lambda one: one.name
)
def test_a_source_reads_a_bucket_as_it_reads_the_disk(source, bucket, tmp_path):
    local, remote = Lab.create(tmp_path / "local"), Lab.create(tmp_path / "remote")
    pipeline = PIPELINE_OF[source.asset]
    source.write(local, count=2)
    config = source.config + ('[sets.s]\nexport = ["lerobot_v3"]\n' if source.fps else "")
    local.configure(config)
    outcomes = local.build().outcomes
    expected = local.sql(_EPISODES), local.sql(_RULES), served(local, source)

    bucket.upload(local.raw / pipeline.source, "day 1")
    shutil.rmtree(local.root)
    header = f"[{pipeline.name}]\n"
    remote.configure(f'{header}raw = "{bucket.uri}/day 1"\n{config.removeprefix(header)}')
    assert remote.build().outcomes == outcomes
    found = remote.sql(_EPISODES), remote.sql(_RULES), served(remote, source)
    np.testing.assert_equal(found, expected)

    paths = remote.sql("SELECT path FROM episodes UNION ALL SELECT path FROM raw_files")
    assert all(path.startswith(f"{bucket.uri}/day 1") for (path,) in paths)
    downloads = Counter(request for request in bucket.requests if request.is_download)
    assert set(downloads.values()) == {1}

    bucket.requests.clear()
    assert "built" not in remote.build().outcomes.values()
    assert bucket.requests and [one for one in bucket.requests if not one.is_listing] == []
    verified = remote.cli("verify")
    assert verified.exit_code == 0, verified.output
    assert [name for name, content in tree(remote.out).items() if b"/s3:" in content] == []
    assert "/s3:" not in remote.cli("status").output
