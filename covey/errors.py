"""Public exceptions and warnings."""


class CoveyError(Exception):
    """Base class of every exception that covey raises intentionally."""


class InputError(CoveyError, ValueError):
    """Invalid input. The message is one sentence that gives the cause, then the remedy."""


class PluginError(InputError):
    """A required component raised an exception or returned an invalid result."""


class DriftError(CoveyError):
    """New rows differ from the fitted ones. ``report`` is the result of ``DriftReport.to_dict``."""

    def __init__(self, message: str, report: object = None) -> None:
        super().__init__(message)
        self.report = report


class MissingExtraError(CoveyError, ImportError):
    """An optional dependency is not installed.

    Parameters
    ----------
    feature : str
        The feature that requires the dependency.
    extra : str
        The name of the extra that installs it.
    """

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)
        self.feature, self.extra = feature, extra

    def __str__(self) -> str:
        return (
            f"{self.feature} needs the '{self.extra}' extra: "
            f"run pip install '.[{self.extra}]' in a clone of covey."
        )


class CoveyWarning(UserWarning):
    """A property of the input data that may affect the result."""


class PluginWarning(CoveyWarning):
    """A plugin failed and was skipped."""
