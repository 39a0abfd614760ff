"""Distances, neighbours, trees and partitions, computed once and cached for all components."""

from covey.geometry.partition import Partition
from covey.geometry.workspace import Workspace

__all__ = ["Partition", "Workspace"]
