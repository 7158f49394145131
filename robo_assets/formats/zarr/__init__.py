"""Zarr stores, in a folder or a zip, and the replay buffers of Diffusion Policy in them."""
