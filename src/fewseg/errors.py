"""The error that users are meant to read."""


class InputError(Exception):
    """Something that the user can put right. The message names the file or value, the cause and the fix."""
