"""The frame cache: a set's pictures and rows, stored so that each reads by itself."""
