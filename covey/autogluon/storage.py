"""The directory of a saved ``ClusterPredictor``. docs/formats.md specifies its files."""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from covey._utils.atomic import write_atomically
from covey._utils.serialization import to_json_value
from covey.api.cluster import AutoCluster
from covey.errors import InputError

_FORMAT_VERSION = 2
_MODEL_FILE, _OTHER_MODELS_FILE, _SETTINGS_FILE = "model.covey", "models.zip", "predictor.json"
_REQUIRED_KEYS = {"label", "eval_metric", "verbosity", "fit_time"}


def save_predictor(
    directory: Path, settings: Mapping[str, Any], clusterers: Mapping[str, AutoCluster]
) -> None:
    """Write ``settings`` and the ``clusterers``, which are keyed by model name."""
    directory.mkdir(parents=True, exist_ok=True)
    with (
        write_atomically(directory / _SETTINGS_FILE) as settings_path,
        write_atomically(directory / _OTHER_MODELS_FILE) as archive_path,
        TemporaryDirectory() as scratch_directory,
    ):
        stored = to_json_value({"version": _FORMAT_VERSION, **settings})
        settings_path.write_text(json.dumps(stored), encoding="utf-8")
        with zipfile.ZipFile(archive_path, "w") as archive:
            for name in (name for name in clusterers if name != settings["model_best"]):
                with suppress(InputError):  # A model that would disclose rows cannot be saved.
                    clusterers[name].save(path := Path(scratch_directory, _MODEL_FILE))
                    archive.writestr(zipfile.ZipInfo(f"{name}.covey"), path.read_bytes())
        clusterers[settings["model_best"]].save(directory / _MODEL_FILE)


def load_predictor(directory: Path) -> tuple[dict[str, Any], AutoCluster, dict[str, AutoCluster]]:
    """Return the settings, the best model, and the other models by name."""
    try:
        settings = json.loads((directory / _SETTINGS_FILE).read_text(encoding="utf-8"))
        is_newer = settings["version"] > _FORMAT_VERSION
        required_keys = _REQUIRED_KEYS | (
            {"model_best", "leaderboard"} if settings["version"] > 1 else set()
        )
        if not is_newer and (missing_keys := required_keys - set(settings)):
            raise KeyError(missing_keys)
    except (OSError, ValueError, KeyError, TypeError) as error:
        message = f"{directory} has no valid {_SETTINGS_FILE}: set path to the directory fit wrote."
        raise InputError(message) from error
    if is_newer:
        raise InputError(f"{directory} was saved by a newer covey: upgrade covey.")
    best = AutoCluster.load(directory / _MODEL_FILE)
    if settings["version"] == 1:
        return settings, best, {}
    try:
        with zipfile.ZipFile(path := directory / _OTHER_MODELS_FILE) as archive:
            files: dict[str, Any] = {
                name: io.BytesIO(archive.read(name)) for name in archive.namelist()
            }
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged: restore it, or refit.") from error
    others = {name.removesuffix(".covey"): AutoCluster.load(file) for name, file in files.items()}
    return settings, best, others
