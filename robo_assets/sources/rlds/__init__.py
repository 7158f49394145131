"""RLDS datasets, such as those of Open X-Embodiment."""
