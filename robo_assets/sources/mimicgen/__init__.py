"""MimicGen campaigns: each worker's demos, and when they were made."""
