"""The pipelines that replace one lab's script each, with their settings and their own formats."""
