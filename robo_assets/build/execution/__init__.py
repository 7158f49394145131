"""Carrying plans out: running units, and staging their files for the commit."""
