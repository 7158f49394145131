"""Manifests, hashes, locks and the one path by which outputs are published."""
