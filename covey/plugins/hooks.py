"""The hooks that a plugin may implement."""

from collections.abc import Iterable

import pluggy

from covey.plugins.components import CVI, Algorithm, View
from covey.plugins.context import MetaExtractor, Strategy
from covey.plugins.encoding import Encoder
from covey.plugins.extraction import Selector
from covey.plugins.labelling import TaskLabeller
from covey.plugins.optimization import Optimizer

hookspec = pluggy.HookspecMarker("covey")
hookimpl = pluggy.HookimplMarker("covey")


class HookSpecs:
    """The pluggy specification of one hook for each kind of component."""

    @hookspec
    def covey_algorithms(self) -> Iterable[Algorithm] | None:
        """Return the plugin's clustering algorithms."""

    @hookspec
    def covey_cvis(self) -> Iterable[CVI] | None:
        """Return the plugin's cluster validity indices."""

    @hookspec
    def covey_meta_extractors(self) -> Iterable[MetaExtractor] | None:
        """Return the plugin's meta-feature extractors."""

    @hookspec
    def covey_optimizers(self) -> Iterable[Optimizer] | None:
        """Return the plugin's hyperparameter optimizers."""

    @hookspec
    def covey_selectors(self) -> Iterable[Selector] | None:
        """Return the plugin's algorithm selectors."""

    @hookspec
    def covey_encoders(self) -> Iterable[Encoder] | None:
        """Return the plugin's column encoders."""

    @hookspec
    def covey_views(self) -> Iterable[View] | None:
        """Return the plugin's views."""

    @hookspec
    def covey_strategies(self) -> Iterable[Strategy] | None:
        """Return the plugin's search strategies."""

    @hookspec
    def covey_task_labellers(self) -> Iterable[TaskLabeller] | None:
        """Return the plugin's column labellers for task discovery."""
