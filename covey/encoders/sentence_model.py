"""Sentence embeddings from an ONNX model, on the Hugging Face Hub or in a directory."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from covey._utils.optional import import_optional
from covey.errors import InputError
from covey.geometry.arrays import FloatArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
REQUIRED_MODULES = ("onnxruntime", "tokenizers", "huggingface_hub")
_MAX_TOKENS, _BATCH_TOKENS = 256, 2048


class SentenceModel:
    """A transformer whose token states are averaged into one unit vector per text.

    Parameters
    ----------
    name : str
        A directory, or a repository of the Hub, with ``tokenizer.json`` and with
        ``onnx/model.onnx`` or, in a directory, ``model.onnx``.

    Attributes
    ----------
    digest : str
        The SHA-256 hash of the weights.
    """

    def __init__(self, name: str) -> None:
        runtime, tokenizers, hub = (
            import_optional(m, "A text model", "text") for m in REQUIRED_MODULES
        )
        if (directory := Path(name)).is_dir():
            paths = [directory / "tokenizer.json", directory / "model.onnx"]
            paths[1] = paths[1] if paths[1].exists() else directory / "onnx" / "model.onnx"
            if missing := [path for path in paths if not path.is_file()]:
                raise InputError(f"The text model lacks {missing[0]}: give a complete directory.")
        else:
            try:
                paths = [
                    Path(hub.hf_hub_download(name, f))
                    for f in ("tokenizer.json", "onnx/model.onnx")
                ]
            except (OSError, ValueError) as error:
                raise InputError(
                    f"The text model {name!r} cannot be loaded ({type(error).__name__}): connect "
                    "to huggingface.co, or use the role document:DIRECTORY or document:tfidf."
                ) from error
        self._tokenizer = tokenizers.Tokenizer.from_file(str(paths[0]))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = runtime.InferenceSession(paths[1], options, ["CPUExecutionProvider"])
        with paths[1].open("rb") as weights:
            self.digest = hashlib.file_digest(weights, "sha256").hexdigest()

    def embed_texts(self, texts: Sequence[str]) -> FloatArray:
        """Return one row per text, which is NaN for an empty one."""
        distinct = sorted({*texts, ""})
        token_ids = [self._tokenizer.encode(text).ids or [0] for text in distinct]
        vectors: dict[str, np.ndarray] = {}
        # Batches of equal length need no padding, so no text affects another's embedding.
        by_length = sorted(range(len(distinct)), key=lambda index: len(token_ids[index]))
        for length, group in groupby(by_length, key=lambda index: len(token_ids[index])):
            indices, step = list(group), max(1, _BATCH_TOKENS // length)
            for batch in (indices[start : start + step] for start in range(0, len(indices), step)):
                embeddings = self._embed_tokens(np.array([token_ids[i] for i in batch], np.int64))
                vectors.update(zip((distinct[i] for i in batch), embeddings, strict=True))
        vectors[""] = vectors[""] * np.nan
        return np.array([vectors[text] for text in texts]).reshape(len(texts), len(vectors[""]))

    def _embed_tokens(self, ids: np.ndarray) -> FloatArray:
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {node.name: inputs[node.name] for node in self._session.get_inputs()}
        states = self._session.run(None, feed)[0]
        pooled = states.mean(axis=1) if states.ndim == 3 else states
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@lru_cache(maxsize=1)
def load_sentence_model(name: str) -> SentenceModel:
    """Return the model ``name``, loaded once for all chunks of a table."""
    return SentenceModel(name)
