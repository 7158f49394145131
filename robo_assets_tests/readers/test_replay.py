import os
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pytest
from msgspec.structs import replace

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.replay.options import ReplayCamera, rendered_camera
from robo_assets_tests.tiny_model import (
    MODEL,
    RECORDED,
    STEPS,
    simulate,
    states,
    step_shown,
    write_mesh,
)


@pytest.fixture
def track(tmp_path):
    simulate(tmp_path / "demo.hdf5", "demo_0")
    camera = ReplayCamera("data/demo_0", "agentview", [str(write_mesh(tmp_path / "download"))])
    return replace(rendered_camera(tmp_path / "demo.hdf5", camera, (96, 128), STEPS), name="scene")


@pytest.fixture
def reader():
    with closing(EpisodeReader()) as reader:
        yield reader


def test_each_step_is_shown_upright_in_any_order_from_one_load(reader, track):
    assert step_shown(reader.picture(track, 7)) == 7
    os.remove(track.path)
    assert [step_shown(reader.picture(track, step)) for step in (11, 0, 3)] == [11, 0, 3]
    assert (
        step_shown(reader.picture(track.with_options(ReplayCamera, model_camera="below"), 2)) == 9
    )
    for size in ((700, 900), (64, 64)):
        picture = reader.picture(track.sized(size), 10)
        assert (picture.shape, step_shown(picture)) == ((*size, 3), 10)


def test_collision_shapes_and_sites_are_hidden_unless_nothing_else_would_show(reader, track):
    assert reader.picture(track, 0)[..., 1:].max() < 60
    simulate(track.path, "demo_1", MODEL.replace('group="1"', ""))
    assert (
        reader.picture(track.with_options(ReplayCamera, demo="data/demo_1"), 0)[..., 1].max() > 100
    )


@pytest.mark.parametrize("end", [EpisodeReader.close, lambda reader: None])
def test_the_end_of_one_reader_leaves_anothers_pictures_alone(reader, track, end):
    other = EpisodeReader()
    other.picture(track, 0)
    before = reader.picture(track, 4)
    end(other)
    del other
    assert np.array_equal(reader.picture(track, 4), before)


@pytest.mark.parametrize(
    ("recorded", "place"),
    [
        (RECORDED, "kitchen/models/assets/objects/gem.obj"),
        ("gem.obj", "meshes/gem.obj"),
        (r"C:\sim\assets\objects\gem.obj", "objects/gem.obj"),
        ("/opt/robosuite/models/assets/gem.obj", "robosuite/models/assets/gem.obj"),
    ],
)
def test_a_mesh_is_found_by_the_end_of_its_path(reader, track, tmp_path, recorded, place):
    simulate(track.path, "demo_0", MODEL.replace(RECORDED, recorded))
    folders = [str(write_mesh(tmp_path / "other", place))]
    track = reader.of(track).with_asset_folders(track, folders)
    assert step_shown(reader.picture(track, 5)) == 5


@pytest.mark.parametrize(
    "recorded", ["{}/gem.obj", "../../gem.obj", "/a/assets/mug/objects/gem.obj"]
)
def test_no_file_outside_the_folders_or_of_another_object_is_taken(
    reader, track, tmp_path, recorded
):
    write_mesh(tmp_path, "gem.obj")
    simulate(track.path, "demo_0", MODEL.replace(RECORDED, recorded.format(tmp_path)))
    with pytest.raises(TransientError, match=r"demo_0 needs 1 file .*/gem\.obj.*`asset_folders`"):
        reader.picture(track, 0)


def test_the_faces_of_a_cube_texture_are_looked_for_too(reader, track):
    cube = '<asset><texture name="sky" type="cube" fileup="/a/up.png"/>'
    simulate(track.path, "demo_0", MODEL.replace("<asset>", cube))
    with pytest.raises(TransientError, match=r"no asset folder has: /a/up\.png"):
        reader.picture(track, 0)


def test_a_damaged_mesh_is_named_as_a_fault_of_the_machine(reader, track, tmp_path):
    mesh = tmp_path / "download/objects/gem.obj"
    mesh.write_text("<html>")
    with pytest.raises(TransientError) as raised:
        reader.picture(track, 0)
    assert (raised.value.finding.rule, raised.value.finding.path) == (
        "replay_asset_invalid",
        str(mesh),
    )


def _with(element):
    return {"model": MODEL.replace("<asset>", f"{element}<asset>")}


@pytest.mark.parametrize(
    ("demo", "text"),
    [
        (_with('<include file="more.xml"/>'), "has <include>"),
        (_with('<extension><plugin plugin="mujoco.pid"/></extension>'), "has <extension>"),
        (_with('<asset><model name="more" file="more.xml"/></asset>'), "has <model>"),
        (_with('<asset><texture builtin="flat" width="9000"/></asset>'), "486,000,000 pixels"),
        (_with('<asset><hfield nrow="20000" ncol="20000"/></asset>'), "400,000,000 pixels"),
        (_with('<visual><quality shadowsize="99999"/></visual>'), "99999 for shadowsize"),
        (_with('<size nuser_geom="999999999"/>'), "for nuser_geom"),
        (_with('<replicate count="999"><replicate count="999"/></replicate>'), "200,000 elements"),
        (_with("<colour/>"), "fails in MuJoCo .*colour"),
        ({"model": "<robot/>"}, "is not a MuJoCo model"),
        ({"model": MODEL[:99]}, "is not XML"),
        ({"model": ""}, "is absent"),
        ({"rows": np.zeros(3)}, "no table of `states`"),
        ({"rows": np.zeros((STEPS, 4))}, "4 columns, but its model has a time, 1 positions"),
        ({"rows": states()[:5]}, "5 rows, so no step 5"),
        ({"rows": states() * np.nan}, "NaN or infinity at step 5"),
        ({"model": MODEL.replace("agentview", "agent_view")}, "Did you mean 'agent_view'"),
    ],
)
def test_a_bad_demo_is_refused_with_its_reason(reader, track, demo, text):
    simulate(track.path, "demo_0", **demo)
    with pytest.raises(BadInput, match=text) as raised:
        reader.picture(track, 5)
    assert raised.value.finding.path == track.path


def _in_a_new_process(track, prelude="", afterwards="", **environment):
    script = f"""
import os, sys
{prelude}
from robo_assets.core.errors import TransientError
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.episode.stream import Locator, Stream
try:
    EpisodeReader().picture({track!r}, 0)
    {afterwards}
    print(os.environ["MUJOCO_GL"], "robosuite" in sys.modules)
except TransientError as error:
    print(error)
"""
    unset = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY")
    environment = {k: v for k, v in os.environ.items() if k not in unset} | environment
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere MuJoCo chooses")
def test_opengl_is_chosen_without_a_display_unless_the_user_has_chosen(track):
    assert _in_a_new_process(track).split() in (["osmesa", "False"], ["egl", "False"])
    message = _in_a_new_process(track, MUJOCO_GL="off")
    assert "MUJOCO_GL='off'" in message and "apt-get install libosmesa6" in message


@pytest.mark.skipif(not find_spec("triton"), reason="this PyTorch has no Triton")
def test_a_trainer_can_import_triton_after_a_replay(track):
    assert _in_a_new_process(track, afterwards="import triton").endswith("False\n")


def test_what_is_not_installed_is_named_with_its_command(track):
    assert "robo-assets[sim]" in _in_a_new_process(track, "sys.modules['mujoco'] = None")
    simulate(track.path, "demo_0", MODEL.replace(RECORDED, "/a/robosuite/models/assets/b.obj"))
    message = _in_a_new_process(track, "sys.modules['robosuite'] = None")
    assert "`pip install --no-deps robosuite==1.4.1`" in message


def test_a_real_demo_finds_robosuites_meshes(reader, track, shared):
    path = str(shared / "real/odd/robosuite_lift.hdf5")
    lift = rendered_camera(path, ReplayCamera("data/demo_1", "agentview"), track.size, STEPS)
    picture = reader.picture(lift, 0).astype(int)
    rows, columns = np.nonzero(picture[..., 0] - picture[..., 1] > 100)
    assert (np.median(rows), np.median(columns)) == pytest.approx((51, 63), abs=3)  # the red cube
    assert picture[70:, 40:90].min() > 200  # the white table, below it
