"""A set as an RLDS dataset, which tensorflow-datasets reads."""
