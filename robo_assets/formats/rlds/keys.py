"""The names that RLDS gives to features, and those that our exports add."""

EPISODE_METADATA = "episode_metadata/"
IS_FIRST, IS_LAST, IS_TERMINAL = "is_first", "is_last", "is_terminal"
INSTRUCTION = "language_instruction"

# Below EPISODE_METADATA.
SOURCE_EPISODE, LICENSE = "source_episode_id", "source_license"
OTHER_FIELDS = "other_fields"  # a JSON object
