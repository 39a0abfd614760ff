"""Latitude and longitude, encoded so that Euclidean distance follows distance on the globe."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from covey._utils.disclosure import MIN_GROUP_SIZE
from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.columns.raw_column import RawColumn
from covey.tables.names import format_names, split_words

_AXES = {"lat": 0, "latitude": 0, "lon": 1, "long": 1, "lng": 1, "longitude": 1}
SPHERE_RADIUS = 180 / np.pi  # The unit of distance is one degree of arc.
_MIN_VALID_FRACTION = 0.95
# Within this angle of its centre, the projection of a region distorts distances by at most 5%.
_MAX_REGION_RADIUS = np.radians(30)


def detect_pairs(frame: pd.DataFrame, columns: Sequence[Column], schema: Schema) -> list[Claim]:
    """Claim number columns whose names differ only in the words latitude and longitude."""
    return list(_pair_names([column.name for column in columns if column.role == "number"]))


def group_pairs(frame: pd.DataFrame, names: Sequence[Hashable]) -> list[Claim]:
    """Pair ``names`` by their words. Two other names are latitude and longitude, or x and y."""
    claims = list(_pair_names(names))
    if 2 * len(claims) == len(names):
        return claims
    if len(names) != 2:
        raise InputError(
            f"The role coordinates cannot pair {format_names(list(names))}: give it to one "
            "latitude and one longitude column."
        )
    is_reversed = bool({"x", "lon", "long", "lng", "longitude"} & set(split_words(names[0])))
    return [Claim("location", tuple(names[::-1] if is_reversed else names))]


def _pair_names(names: Sequence[Hashable]) -> Iterator[Claim]:
    axes: dict[str, list[tuple[int, Hashable]]] = defaultdict(list)
    for name in names:
        words = split_words(name)
        if len(matches := [_AXES[word] for word in words if word in _AXES]) == 1:
            axes[" ".join(word for word in words if word not in _AXES)].append((matches[0], name))
    for stem, pair in axes.items():
        if sorted(axis for axis, _ in pair) == [0, 1]:
            columns = tuple(name for _, name in sorted(pair))
            yield Claim(stem if "location" in stem else f"{stem} location".strip(), columns)


def _read_degrees(frame: pd.DataFrame) -> list[FloatArray]:
    return [RawColumn(series).parsed_numbers.values for _, series in frame.items()]


def _convert_to_unit_vectors(latitudes: FloatArray, longitudes: FloatArray) -> FloatArray:
    """Return points on the unit sphere; NaN for (0, 0) and for values out of range."""
    is_valid = (np.abs(latitudes) <= 90) & (longitudes >= -180) & (longitudes <= 360)
    is_valid &= (latitudes != 0) | (longitudes != 0)
    phi, theta = (np.radians(np.where(is_valid, x, np.nan)) for x in (latitudes, longitudes))
    return np.column_stack([np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)])


def _convert_to_degrees(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    x, y, z = vectors.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def _compute_local_axes(latitude: float, longitude: float) -> FloatArray:
    """Return the unit vectors east, north and up at a point."""
    phi, theta = np.radians([latitude, longitude])
    east = np.array([-np.sin(theta), np.cos(theta), 0])
    up = np.array([np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)])
    return np.array([east, np.cross(up, east), up])


def fit_coordinates(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Select a map projection for the points of one region, and otherwise the sphere."""
    latitudes, longitudes = _read_degrees(frame)
    vectors = _convert_to_unit_vectors(latitudes, longitudes)
    vectors = vectors[~np.isnan(vectors[:, 0])]
    placeholder_count = int(np.sum((latitudes == 0) & (longitudes == 0)))
    observed_count = np.isfinite(latitudes + longitudes).sum() - placeholder_count
    if len(vectors) < max(MIN_GROUP_SIZE, _MIN_VALID_FRACTION * observed_count):
        return None
    # Rounding makes the centre independent of the row order, and of any one row.
    centre = [float(angle.round()) for angle in _convert_to_degrees(vectors.mean(axis=0))]
    is_near = vectors @ _compute_local_axes(*centre)[2] >= np.cos(_MAX_REGION_RADIUS)
    is_global = bool(is_near.mean() < 0.99)
    state = Bundle({"centre": centre, "is_global": is_global, "names": list(map(str, frame))})
    note = f"The position (0, 0) is read as missing in {format_names(list(frame))}."
    notes = (note,) * bool(placeholder_count)
    reason = "a position on the globe"
    return Encoding(2 + is_global, reason, state, is_constrained=is_global, notes=notes)


def transform_coordinates(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return points in space, or in the azimuthal equidistant projection of a region."""
    vectors = _convert_to_unit_vectors(*_read_degrees(frame))
    # Unlike a matrix product, this gives identical rows bitwise identical results.
    points = np.einsum("ij,kj->ik", vectors, _compute_local_axes(*state.meta["centre"]))
    if not state.meta["is_global"]:
        sines = np.hypot(points[:, 0], points[:, 1])
        factors = np.arctan2(sines, points[:, 2]) / np.maximum(sines, 1e-300)
        points = points[:, :2] * factors[:, None]
    return SPHERE_RADIUS * points


def describe_coordinates(state: Bundle, rows: EncodedRows) -> list[Descriptor]:
    """Convert the points back to degrees."""
    points = rows.values / SPHERE_RADIUS
    if not state.meta["is_global"]:
        angles = np.hypot(*points.T)
        points = np.column_stack([points * np.sinc(angles / np.pi)[:, None], np.cos(angles)])
    vectors = points @ _compute_local_axes(*state.meta["centre"])
    north, east = (angles.round(9) for angles in _convert_to_degrees(vectors))
    north_name, east_name = state.meta["names"]
    return [
        Descriptor(north_name, north, axis="north"),
        Descriptor(east_name, east, "cyclic", bounds=(-180, 180), axis="east"),
    ]


ENCODER = Encoder(
    "coordinates",
    fit_coordinates,
    transform_coordinates,
    detect=detect_pairs,
    group=group_pairs,
    describe=describe_coordinates,
    parses_numbers=True,
    description="latitude and longitude as a position on the globe",
)
