"""The public interface for plugin authors: component classes and the types that they receive."""

from covey.geometry import Partition, Workspace
from covey.plugins.bundle import Arrays, Bundle
from covey.plugins.components import CVI, Algorithm, View
from covey.plugins.context import Context, MetaExtractor, Strategy
from covey.plugins.encoding import Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.plugins.extraction import Example, Known, Sample, Selector
from covey.plugins.guidance import Guidance
from covey.plugins.hooks import hookimpl
from covey.plugins.labelling import TaskLabeller
from covey.plugins.optimization import Optimizer, Problem, Trial
from covey.plugins.search import Candidate, Monitor, Outcome, Progress, Request
from covey.plugins.spaces import Choice, Float, Int, Params, Space
from covey.tables.features import Features

__all__ = [
    "CVI",
    "Algorithm",
    "Arrays",
    "Bundle",
    "Candidate",
    "Choice",
    "Claim",
    "Context",
    "Descriptor",
    "EncodedRows",
    "Encoder",
    "Encoding",
    "Example",
    "Features",
    "Float",
    "Guidance",
    "Int",
    "Known",
    "MetaExtractor",
    "Monitor",
    "Optimizer",
    "Outcome",
    "Params",
    "Partition",
    "Problem",
    "Progress",
    "Request",
    "Sample",
    "Selector",
    "Space",
    "Strategy",
    "TaskLabeller",
    "Trial",
    "View",
    "Workspace",
    "hookimpl",
]
