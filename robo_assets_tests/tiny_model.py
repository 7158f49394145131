"""A MuJoCo model whose pictures tell the step: a red mesh slides to the right, above the middle."""

import h5py
import numpy as np

STEPS = 12
RECORDED = "/home/ada/kitchen/models/assets/arenas/../objects/gem.obj"
GEM = """
v .06 0 0\nv -.06 0 0\nv 0 .06 0\nv 0 -.06 0\nv 0 0 .06\nv 0 0 -.06
f 1 3 5\nf 3 2 5\nf 2 4 5\nf 4 1 5\nf 3 1 6\nf 2 3 6\nf 4 2 6\nf 1 4 6
"""
# The cameras see from -1 to 1. The green collision shape and the blue site would hide the mesh.
MODEL = f"""
<mujoco>
  <compiler meshdir="meshes/"/>
  <visual><quality shadowsize="0" numslices="8" numstacks="4"/></visual>
  <asset><mesh name="gem" file="{RECORDED}"/></asset>
  <worldbody>
    <camera name="below" pos="0 0 -10" euler="0 180 0" fovy="11.42"/>
    <camera name="agentview" pos="0 0 10" fovy="11.42"/>
    <body pos="0 .5 0">
      <joint type="slide" axis="1 0 0"/>
      <geom type="mesh" mesh="gem" group="1" rgba="1 0 0 1"/>
      <geom size=".2" group="0" rgba="0 1 0 1"/>
      <site size=".3" rgba="0 0 1 1"/>
    </body>
  </worldbody>
</mujoco>
"""


def write_mesh(folder, name="objects/gem.obj"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(GEM)
    return folder


def states():
    steps = np.arange(STEPS)
    return np.c_[steps / 20, (steps - 5.5) * 0.15, np.full(STEPS, 3.0)]


def simulate(path, demo, model=MODEL, rows=None):
    """Gives the demo this model, and states that fit it."""
    with h5py.File(path, "a") as file:
        group = file.require_group(f"data/{demo}")
        group.pop("states", None)
        group["states"] = states() if rows is None else rows
        group.attrs["model_file"] = model


def step_shown(picture):
    """From `agentview`. It also checks that the picture is upright."""
    height, width, _ = picture.shape
    rows, columns = np.nonzero(picture[..., 0].astype(int) - picture[..., 1] > 40)
    assert abs(rows.mean() - height / 4) < 2
    return round((columns.mean() + 0.5 - width / 2) / (height / 2) / 0.15 + 5.5)
