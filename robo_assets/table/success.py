"""Whether an episode succeeded, as its recording says. That becomes its label `success`."""

SUCCESS = "success"  # the name of the flag in an episode's metadata, and of the label

_FLAGS = dict.fromkeys(("true", "1", "1.0", "yes", "success"), True)
_FLAGS |= dict.fromkeys(("false", "0", "0.0", "no", "failure", "failed"), False)


def as_flag(value: object) -> bool | None:
    """None for anything but one yes or no, such as a score or a list with a value for each step."""
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    return _FLAGS.get(str(value).strip().lower())
