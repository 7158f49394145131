"""A set's `crop`, `rotate`, `joints`, `relative_actions` and `pad_to`."""
