"""Checks that run while the data passes through. They inform; they never drop anything."""
