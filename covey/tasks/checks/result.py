"""The result of validating a frame against a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from covey.tasks.mata.operations import ColumnName


@dataclass(frozen=True)
class FrameCheck:
    """The cross-validation result of a discovered frame.

    Attributes
    ----------
    gain : float or None
        The fraction of the baseline's squared error that a fast model removes on held-out
        examples. None if there are too few examples.
    shows_gain : bool
        Whether ``gain`` is at least 0.02 and statistically significant.
    n_examples : int
        The number of examples used.
    held_out : str
        A description of the test examples, such as "later values of week".
    leaks : mapping
        The reason for excluding each column that leaks the target.
    trivial_guess : str or None
        A description of the best baseline, such as "the previous value".
    auc : float or None
        For classification, the held-out area under the ROC curve; a trivial guess has 0.5. With
        more than two classes, the mean of the one-versus-rest areas.
    lift : float or None
        The frequency of ``lift_class`` among the 10% of examples with its highest scores, divided
        by its overall frequency; a trivial guess has 1.
    lift_class : str or None
        The rarer of two classes, or the rarest class that has at least 1% of the examples.
    accuracy, trivial_accuracy : float or None
        For classification, the held-out accuracy of the model and of the trivial guess.
    error, trivial_error : float or None
        For regression, the held-out mean absolute error of each, in the units of the target.
    drivers : mapping
        The fraction of the model's importance that each of its main features has, in descending
        order. It is empty unless ``shows_gain`` is true.
    """

    gain: float | None
    shows_gain: bool
    n_examples: int
    held_out: str
    leaks: Mapping[ColumnName, str]
    trivial_guess: str | None = None
    auc: float | None = None
    lift: float | None = None
    lift_class: str | None = None
    accuracy: float | None = None
    trivial_accuracy: float | None = None
    error: float | None = None
    trivial_error: float | None = None
    drivers: Mapping[ColumnName, float] = field(default_factory=dict)
    # Frames with equal digests have the same rows and target values.
    example_digest: bytes | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that ``covey tasks --json`` adds to a frame."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
