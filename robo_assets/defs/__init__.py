"""The Dagster face of the recipes."""
