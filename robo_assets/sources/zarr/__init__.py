"""The replay buffers of Diffusion Policy and UMI."""
