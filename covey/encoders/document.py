"""Free text, encoded by a sentence model or else by TF-IDF."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from covey.encoders.projection import fit_projection, project_rows
from covey.encoders.sentence_model import DEFAULT_MODEL, REQUIRED_MODULES, load_sentence_model
from covey.encoders.terms import count_terms, describe_terms, holds_phrases, to_texts
from covey.errors import InputError
from covey.geometry.arrays import FloatArray
from covey.plugins import Bundle, Claim, Descriptor, EncodedRows, Encoder, Encoding
from covey.tables import Column, Schema

_TFIDF, _MIN_ROWS = "tfidf", 20


def detect_documents(
    frame: pd.DataFrame, columns: Sequence[Column], schema: Schema
) -> Iterator[Claim]:
    """Claim the columns of phrases, but only if no other column can shape the clusters."""
    for column in [] if schema.feature_columns or len(frame) < _MIN_ROWS else columns:
        if column.role in ("text", "identifier") and holds_phrases(frame[column.name]):
            yield Claim(str(column.name), (column.name,))


def fit_documents(frame: pd.DataFrame, claim: Claim) -> Encoding | None:
    """Use the model that the claim's argument names; by default, the best one installed."""
    has_extra = all(map(find_spec, REQUIRED_MODULES))
    if (name := claim.argument or (DEFAULT_MODEL if has_extra else _TFIDF)) != _TFIDF:
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        model = load_sentence_model(name)
        state = Bundle({"model": name, "sha256": model.digest})
        reason = f"free text, embedded by {Path(name).name}"
        return Encoding(model.embed_texts([]).shape[1], reason, state)
    counts, terms = count_terms(to_texts(frame.iloc[:, 0]))
    if (arrays := fit_projection(counts, use_idf=True)) is None:
        return None
    vocabulary = [terms[index] for index in arrays["columns"]]
    state = Bundle({"terms": vocabulary}, arrays | {"columns": np.arange(len(vocabulary))})
    note = (
        "Texts are compared by the words that they share. With the 'text' extra "
        "(pip install '.[text]') they are compared by meaning, which finds better clusters."
    )
    notes = () if claim.argument else (note,)
    return Encoding(arrays["basis"].shape[1], "free text, weighted by TF-IDF", state, notes=notes)


def transform_documents(state: Bundle, frame: pd.DataFrame) -> FloatArray:
    """Return one unit vector per text, with NaN for an empty one."""
    texts = to_texts(frame.iloc[:, 0])
    if "terms" in state.meta:
        return project_rows(state.arrays, count_terms(texts, state.meta["terms"])[0])
    model = load_sentence_model(name := state.meta["model"])
    if model.digest != state.meta["sha256"]:
        raise InputError(
            f"The text model {name!r} has changed since the fit: restore it, or refit."
        )
    return model.embed_texts(texts)


def describe_documents(state: Bundle, rows: EncodedRows) -> list[Descriptor]:
    """Describe each cluster by its distinctive terms."""
    return describe_terms(rows.name, rows.frame.iloc[:, 0], rows.labels)


ENCODER = Encoder(
    "document",
    fit_documents,
    transform_documents,
    detect=detect_documents,
    describe=describe_documents,
    description="free text as sentence embeddings, or as TF-IDF without the 'text' extra",
)
