"""The exceptions."""


class Error(Exception):
    """Any failure of a model. The others derive from it."""


class InputError(Error, TypeError, ValueError):
    """An argument is wrong: an input's name, type or shape, an index among its values, or an option."""


class LimitError(Error):
    """The run needs more memory than the model's limit."""


class ClosedError(Error):
    """The model or stream has been closed."""


class BatchError(Error):
    """Some items of run_all or step_all have failed. results has each item's outputs or its Error."""

    def __init__(self, message: str, results: list[object]) -> None:
        super().__init__(message, results)
        self.results = results

    def __str__(self) -> str:
        return str(self.args[0])


class ForkError(Error):
    """This process was forked after it had loaded a model."""
