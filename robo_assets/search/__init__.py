"""The asset `embeddings`, and the ranking of episodes by it. `api.searching` is the way in."""
