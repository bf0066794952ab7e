"""The exceptions."""


class Error(Exception):
    """Any failure of a model. The others derive from it."""


class InputError(Error, TypeError, ValueError):
    """An argument is wrong: an input's name, type or shape, an index among its values, or an option."""


class LimitError(Error):
    """The run needs more memory than the model's limit."""


class ClosedError(Error):
    """The model or stream has been closed."""


class ForkError(Error):
    """This process was forked after it had loaded a model."""
