"""Patch-policy datasets."""
