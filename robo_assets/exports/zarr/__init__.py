"""A set as a replay buffer of Diffusion Policy's."""
