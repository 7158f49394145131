import json
import shutil

import av
import h5py
import numpy as np
import pytest

from robo_assets.build.planning.inventory import Inventory
from robo_assets.labs.mimicgen.outputs.jobs import WritePreview
from robo_assets.labs.mimicgen.outputs.previews import Previews
from robo_assets.samples.scene import draw
from robo_assets.samples.stamp import read_number
from robo_assets_tests.mimicgen_campaign import A, B
from robo_assets_tests.tiny_model import simulate, step_shown, write_mesh

FIRST = "ep0_apple_teapot_6.mp4"


def decoded(campaign, name=FIRST):
    with av.open(campaign.out / "previews" / name) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return frames, video.streams.video[0].average_rate


def videos(campaign):
    return sorted(path.name for path in campaign.out.glob("previews/*"))


def rendered(built):
    requests = [call.job.request for call in built.calls if isinstance(call.job, WritePreview)]
    return [(request.path.parent.name, request.demo) for request in requests]


def test_a_demos_own_cameras_stand_side_by_side(lab, campaign):
    worker = campaign.finished(A, [10, 20], picture_size=64)
    with h5py.File(worker.merged, "a") as file:
        wrist = np.stack([draw(100 + step, 96, 96) for step in range(12)])
        file["data/demo_0/obs/wrist_image"] = wrist
    lab.build("render_plan", "previews")

    plan = json.loads((campaign.out / "render_plan.json").read_text())
    assert videos(campaign) == [f"{row['name']}.mp4" for row in plan]
    frames, fps = decoded(campaign)
    assert (frames[0].shape, fps) == ((192, 384, 3), 20)
    numbers = [[read_number(half) for half in np.hsplit(frame, 2)] for frame in frames]
    assert numbers == [[step, 100 + step] for step in range(12)]
    scope = Inventory.of(lab.home).scope("previews", "")
    pictures = Previews().pictures(scope, lab.manifest("previews", "default"))
    assert [picture.shape[1] for picture in pictures] == [384, 192]

    campaign.configure(preview_cameras=["wrist"], preview_stride=4, preview_size=96)
    [skipped] = lab.build("previews").found("preview_skipped")
    assert [read_number(frame) for frame in decoded(campaign)[0]] == [100, 104, 108]
    assert "no camera 'wrist'. Change `preview_cameras`" in skipped.message
    assert skipped.message.endswith("Choose from: agentview.")


def test_an_absurd_width_costs_only_its_preview(lab, campaign):
    with h5py.File(campaign.finished(B, [20, 30], picture_size=48).merged, "a") as file:
        file["data/demo_0/obs/line_image"] = np.ones((12, 8, 2000, 3), np.uint8)
    [skipped] = lab.build("previews").found("preview_skipped")
    assert "48,192 pixels wide" in skipped.cause
    assert len(videos(campaign)) == 1


def test_a_demo_without_pictures_is_replayed_and_traced(lab, campaign):
    simulate(campaign.finished(A, [10]).merged, "demo_0")
    write_mesh(lab.root / "meshes")
    campaign.configure(asset_folders=["meshes"])
    lab.build("previews")

    frames, fps = decoded(campaign)
    assert ([step_shown(frame) for frame in frames], fps) == ([0, 5, 10], 4)
    why = lab.cli("why", campaign.out / "previews" / FIRST, "--frame", 2)
    assert why.stdout.split()[-3::2] == [f"mimicgen/{A}#demo_0", "10"]
    query = "SELECT stream, output_frame, source_frame FROM frame_lineage ORDER BY 2"
    assert lab.sql(query) == [("agentview", 0, 0), ("agentview", 1, 5), ("agentview", 2, 10)]


def test_a_changed_selection_renders_only_its_new_demos(lab, campaign):
    campaign.finished(A, [10, 20], picture_size=48)
    campaign.configure(n_keep=2)
    lab.build("previews")
    first = (campaign.out / "previews" / FIRST).read_bytes()

    campaign.finished(B, [5], picture_size=64)
    assert rendered(lab.build("previews")) == [(B, "demo_0")]
    assert videos(campaign) == [FIRST, "ep0_apple_teapot_6_2.mp4"]
    assert (campaign.out / "previews/ep0_apple_teapot_6_2.mp4").read_bytes() == first


def test_a_copied_worker_gets_videos_of_its_own(lab, campaign):
    original = campaign.finished(A, [10], picture_size=48)
    shutil.copy(original.merged, campaign.finished(B, [20]).merged)
    lab.build("previews")
    assert [len(decoded(campaign, name)[0]) for name in videos(campaign)] == [12, 12]


def test_excluded_demos_lose_their_videos(lab, campaign):
    campaign.finished(A, [10, 20], picture_size=48)
    lab.build("previews")
    lab.cli("exclude", f"mimicgen/{A}#demo_0", "--reason", "private")
    assert (rendered(lab.build("previews")), videos(campaign)) == ([], [FIRST])

    lab.cli("exclude", f"mimicgen/{A}#demo_1", "--reason", "private")
    assert lab.build("previews").outcomes["previews/default"] == "orphaned"
    lab.build("previews", prune=True)
    assert videos(campaign) == []


def test_a_demo_that_cannot_be_shown_costs_only_itself(lab, campaign):
    campaign.finished(A, [10], picture_size=48)
    campaign.finished(B, [20])
    built = lab.build("previews")
    [skipped] = built.found("preview_skipped")
    assert (built.outcomes["previews/default"], videos(campaign)) == ("built", [FIRST])
    assert skipped.episode_id == f"mimicgen/{B}#demo_0"
    assert "no pictures, and its model has no named camera" in skipped.cause


def test_a_missing_mesh_is_tried_again_and_finished_videos_are_kept(lab, campaign):
    campaign.finished(A, [10], picture_size=48)
    simulate(campaign.finished(B, [20]).merged, "demo_0")
    campaign.configure(asset_folders=["meshes"])
    [missing] = lab.build("previews").found("replay_asset_missing")
    assert "assets/objects/gem.obj" in missing.cause and "are no folders" in missing.cause

    write_mesh(lab.root / "meshes")
    assert rendered(lab.build("previews")) == [(B, "demo_0")]
    assert len(videos(campaign)) == 2


@pytest.mark.parametrize("configured", [False, True])
def test_a_plain_build_makes_previews_only_if_they_are_configured(lab, campaign, configured):
    campaign.finished(A, [10], picture_size=48)
    campaign.configure(previews=configured)
    lab.build()
    assert videos(campaign) == [FIRST] * configured
