"""Short training runs, for either lerobot."""

import math
import re
import subprocess
import sys
from pathlib import Path

FEW_STEPS = [
    "--batch_size=4",
    "--num_workers=0",
    "--steps=4",
    "--log_freq=1",
    "--policy.device=cpu",
    "--policy.push_to_hub=false",
    "--policy.pretrained_backbone_weights=null",
]
ACT = [
    "--policy.type=act",
    "--policy.dim_model=32",
    "--policy.dim_feedforward=64",
    "--policy.n_heads=2",
    "--policy.n_encoder_layers=1",
    "--policy.n_vae_encoder_layers=1",
    "--policy.chunk_size=20",
    "--policy.n_action_steps=20",
]


def run(program, *flags, status=0):
    """Runs a command of this environment, and returns all that it printed."""
    command = [Path(sys.executable).with_name(program), *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout[-3000:]
    assert "Traceback" not in done.stdout
    return done.stdout


def losses(log, name=" loss:"):
    values = [float(value) for value in re.findall(rf"{name}(\S+)", log)]
    assert all(map(math.isfinite, values))
    return values
