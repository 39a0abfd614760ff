import pytest

from covey.tasks.training import _merge_fit_options


@pytest.mark.parametrize(
    ("ensemble_options", "expected"),
    [
        (None, "sequential_local"),
        ({"save_bag_folds": True}, "sequential_local"),
        ({"fold_fitting_strategy": "auto"}, "sequential_local"),
        ({"fold_fitting_strategy": "parallel_local"}, "parallel_local"),
    ],
)
def test_fit_options_start_ray_only_on_explicit_request(ensemble_options, expected):
    merged = _merge_fit_options({"ag_args_ensemble": ensemble_options, "dynamic_stacking": "auto"})
    assert merged["ag_args_ensemble"] == (ensemble_options or {}) | {
        "fold_fitting_strategy": expected
    }
    assert merged["dynamic_stacking"] is False
