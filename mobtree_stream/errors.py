"""Faults that a user can mend, kept apart from bugs. Each message gives the cause and the remedy."""


class MobtreeError(Exception):
    """The work failed for a reason outside the program."""


class InputError(MobtreeError, ValueError):
    """A setting, an option or the input as a whole cannot be used."""
