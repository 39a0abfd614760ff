import pickle

import numpy as np
import pytest

from covey import AutoCluster, InputError
from covey.errors import PluginError
from covey.plugins import View
from covey.registry import default_registry

X = np.random.default_rng(0).normal(size=(90, 2)) + 12 * np.eye(3, 2)[np.arange(90) % 3]


@pytest.fixture
def model(register_components):
    view = View("identity", lambda features: {}, lambda state, features: features.values)
    register_components(views=[view])
    return AutoCluster(k=3, preset="fast", views="identity").fit(X)


def test_predict_rejects_non_finite_view_output(model):
    assert model.view_ == "identity"
    with pytest.raises(PluginError, match=r"view 'identity'.*not finite"):
        model.predict([[np.nan, 0.0]])


def test_model_with_unpicklable_view_round_trips_through_pickle(model):
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.labels_).all()


def test_loaded_model_without_view_plugin_has_profiles_but_cannot_predict(model, tmp_path):
    model.save(tmp_path / "model.covey")
    default_registry().unregister("test-plugin-0")
    loaded = AutoCluster.load(tmp_path / "model.covey")
    assert loaded.profiles().equals(model.profiles())
    with pytest.raises(InputError, match="install its plugin"):
        loaded.predict(X)
