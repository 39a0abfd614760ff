"""The encoder contract, exercised with a third-party encoder."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey.errors import InputError, PluginError, PluginWarning
from covey.orchestrator.online.parsing import parse_features
from covey.plugins import Bundle, Claim, Descriptor, Encoder, Encoding, hookimpl
from covey.plugins.testing import check_encoder
from covey.registry import default_registry

TRUE_LABELS = np.arange(90) % 2


def fit_colour(frame, claim):
    return Encoding(3, "colours", Bundle({"base": 16}, {"scale": np.array([255.0])}))


def transform_colour(state, frame):
    channels = [frame.iloc[:, 0].astype("string").str[i : i + 2] for i in (1, 3, 5)]
    values = [c.map(lambda x: int(x, state.meta["base"]), na_action="ignore") for c in channels]
    return np.array([v.to_numpy(float, na_value=np.nan) for v in values]).T / state.arrays["scale"]


def detect_colour(frame, columns, schema):
    return [Claim(c.name, (c.name,)) for c in columns if c.name == "paint"]


def describe_colour(state, rows):
    return [Descriptor(rows.name, rows.values[:, 0] > 0.5, "indicator", ("red",))]


COLOUR = Encoder(
    "colour", fit_colour, transform_colour, detect=detect_colour, describe=describe_colour
)


def make_frame():
    means = np.array([[200, 40, 40], [40, 40, 200]])[TRUE_LABELS]
    channels = np.random.default_rng(0).normal(means, 8).astype(int)
    return pd.DataFrame({"paint": ["#{:02x}{:02x}{:02x}".format(*row) for row in channels]})


class ColourPlugin:
    @hookimpl
    def covey_encoders(self):
        return [COLOUR]


def test_plugin_encoder_is_fitted_described_saved_and_required(tmp_path):
    frame = make_frame()
    default_registry().register(ColourPlugin(), "colours")
    try:
        model = covey.AutoCluster(preset="fast").fit(frame)
        assert adjusted_rand_score(TRUE_LABELS, model.labels_) == 1
        assert model.roles_ == {"paint": "colour"}
        assert set(model.profiles()["name"]) == {"paint: red", "paint: not red"}
        model.save(tmp_path / "model.covey")
        loaded = covey.AutoCluster.load(tmp_path / "model.covey")
        for restored in (loaded, pickle.loads(pickle.dumps(model))):
            assert np.array_equal(restored.predict(frame), model.labels_)
    finally:
        default_registry().unregister("colours")
    with pytest.raises(InputError, match="needs the encoder 'colour'"):
        loaded.predict(frame)


def test_failing_encoder_warns_if_detected_and_raises_if_requested():
    frame = make_frame().assign(size=np.random.default_rng(0).random(90))
    encoders = {"colour": replace(COLOUR, fit=lambda frame, claim: 1 / 0)}
    with pytest.warns(PluginWarning, match="encoder 'colour'"):
        assert parse_features(frame, encoders=encoders).features.names == ("size",)
    with pytest.raises(PluginError, match="encoder 'colour'"):
        parse_features(frame, {"paint": "colour"}, encoders=encoders)


def test_unknown_role_error_lists_the_encoders():
    with pytest.raises(InputError, match=r"'color' is not a role.*cyclic"):
        parse_features(make_frame(), {"paint": "color"})


@pytest.mark.parametrize("name", ["standard", "min_max", "ranks", "log", "relevant"])
def test_view_preserves_the_distances_within_a_block(name):
    noise = np.random.default_rng(0).lognormal(-3, 1, (90, 3))
    frame = make_frame().join(pd.DataFrame(noise).add_prefix("x"))
    features = parse_features(frame, encoders={"colour": COLOUR}).features
    view, [(columns, _)] = default_registry().views[name], features.blocks
    state, values = view.fit(features), np.tile(features.values[0], (4, 1))
    values[1:, columns] += 0.1 * np.eye(3)
    points = view.transform(state, replace(features, values=values))
    distances = np.linalg.norm(points[1:] - points[0], axis=1)
    assert distances[0] > 0 and np.allclose(distances, distances[0])


def test_standard_view_gives_a_block_unit_variance_along_its_first_axis():
    features = parse_features(make_frame(), encoders={"colour": COLOUR}).features
    view = default_registry().views["standard"]
    covariance = np.cov(view.transform(view.fit(features), features).T, bias=True)
    assert np.linalg.eigvalsh(covariance)[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transform": lambda s, f: transform_colour(s, f) * len(f)}, "independently"),
        ({"transform": lambda s, f: np.zeros((len(f), 2))}, "shape"),
        ({"fit": lambda f, c: Encoding(3, "", Bundle({"x": object()}))}, "JSON"),
        ({"detect": lambda f, c, s: [Claim("x", ("absent",))]}, "not available"),
        (
            {
                "fit": lambda f, c: Encoding(3, "", Bundle({"first": f.iloc[0, 0]})),
                "transform": lambda s, f: np.zeros((len(f), 3)),
            },
            "fewer than 5 rows",
        ),
    ],
)
def test_check_encoder_rejects_a_violation(change, message):
    check_encoder(COLOUR, make_frame())
    with pytest.raises(AssertionError, match=message):
        check_encoder(replace(COLOUR, **change), make_frame())
