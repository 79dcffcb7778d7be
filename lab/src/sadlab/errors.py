"""The one error that the command line reports without a traceback."""


class LabError(Exception):
    """A problem with the user's input or setup. The message names the cause and the remedy."""
