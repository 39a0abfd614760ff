"""The sentences and the HTML page that describe discovered tasks."""

import math

from covey.report.pages import format_percent, render_template
from covey.tasks.checks.result import FrameCheck
from covey.tasks.discovery import Discovery

_MAX_FRAMES, _MAX_COLUMNS = 20, 100
_SUSPECT_GAIN, _SUSPECT_SHARE = 0.8, 0.7
_ROLE_NAMES = {
    "target_classification": "Target: a class",
    "target_regression": "Target: a number",
    "entity": "Says what a row is about",
    "other": "Other",
}


def render_task_page(discovery: Discovery, title: str = "") -> str:
    """Render a self-contained page of the best tasks. ``title`` is the name of the input file."""
    frames, roles = discovery.frames, list(_ROLE_NAMES)
    labels = sorted(discovery.labels.items(), key=lambda item: roles.index(item[1]))
    names_by_role: dict[str, list[str]] = {}
    for name, label in labels[:_MAX_COLUMNS]:
        names_by_role.setdefault(_ROLE_NAMES[label], []).append(str(name))
    return render_template(
        "tasks.html",
        title=title,
        discovery=discovery,
        frames=frames[:_MAX_FRAMES],
        frame_count=len(frames),
        gain_count=sum(bool(frame.check and frame.check.shows_gain) for frame in frames),
        names_by_role=names_by_role,
        unlisted_count=max(len(labels) - _MAX_COLUMNS, 0),
        format_gain=_format_gain,
        format_amount=_format_amount,
        format_suspicion=_format_suspicion,
    )


def format_check_sentences(check: FrameCheck) -> list[str]:
    """Describe ``check`` in plain words: its gain, its metrics and its main features."""
    sentences = [_format_gain(check)]
    if not check.shows_gain:
        return sentences
    if check.auc is not None:
        sentences.append(f"AUC {check.auc:.2f}, against 0.50 for a trivial guess.")
        if check.lift is not None:
            top_tenth = f"the tenth ranked highest for {check.lift_class}"
            sentences[-1] += f" Lift {check.lift:.1f} in {top_tenth}."
    if check.error is not None and check.trivial_error is not None:
        error, trivial_error = _format_amount(check.error), _format_amount(check.trivial_error)
        baseline = f"{trivial_error} for {check.trivial_guess}"
        sentences.append(f"Off by {error} on average, against {baseline}.")
    if drivers := [f"{name} ({format_percent(share)})" for name, share in check.drivers.items()]:
        sentences.append(f"Main drivers: {', '.join(drivers)}.")
    return [*sentences, *filter(None, [_format_suspicion(check)])]


def _format_gain(check: FrameCheck) -> str:
    if check.gain is None:
        return f"No gain shown: {check.n_examples} examples are too few to check."
    details = f"tested on {check.held_out}, {check.n_examples:,} examples"
    if check.shows_gain:
        gain = format_percent(check.gain)
        return f"Gain: {gain} less squared error than a trivial guess ({details})."
    return f"No gain over a trivial guess beyond chance ({details})."


def _format_suspicion(check: FrameCheck) -> str | None:
    """Return a warning if one feature nearly determines the target, or else None."""
    name, share = next(iter(check.drivers.items()), (None, 0))
    if (check.gain or 0) < _SUSPECT_GAIN or share < _SUSPECT_SHARE:
        return None
    return f"{name} does most of the work: check that it is known when you would predict."


def _format_amount(value: float) -> str:
    """Format ``value`` with three significant digits, or all digits before the decimal point."""
    if not 1e-4 <= value < 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"
