import pytest


def assert_matches(actual, expected, path="result"):
    """Compare JSON values recursively. Keys that only ``actual`` has are permitted."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path} has no key {key!r}"
            assert_matches(actual[key], value, f"{path}[{key!r}]")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path} has length {len(actual)}"
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        # The networks and the anchors use float32, whose rounding depends on the BLAS kernel.
        assert actual == pytest.approx(expected, rel=1e-5, abs=1e-6, nan_ok=True), path
    else:
        assert actual == expected, path


@pytest.fixture(name="assert_matches")
def get_assert_matches():
    return assert_matches
