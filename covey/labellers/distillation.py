"""Distillation of a sentence transformer into static word-piece vectors."""

import re

import numpy as np
from numpy.typing import NDArray

from covey.errors import InputError
from covey.knowledge.store import open_knowledge_base
from covey.labellers import DEFAULT_LABELLER
from covey.labellers.pretrained import load_pretrained
from covey.labellers.runtime import get_labeller_artifact_name
from covey.labellers.word_vectors import WordVectors
from covey.plugins import Bundle

_PIECE_PATTERN = re.compile(r"(##)?[a-z]+|\d{1,4}|[%$#?]")
_BATCH_SIZE, _DIMENSION_COUNT = 512, 128


def load_word_vectors(model_name: str = "") -> WordVectors:
    """Distil the transformer ``model_name``, or by default load the embedded labeller's vectors."""
    if model_name:
        pieces, vectors = _encode_pieces(model_name)
        return WordVectors(pieces, _compress_vectors(vectors))
    artifact = open_knowledge_base().get(get_labeller_artifact_name(DEFAULT_LABELLER))
    if artifact is None:
        raise InputError("The weights of the embedded labeller are missing; reinstall covey.")
    return WordVectors.from_bundle(Bundle(artifact.meta["weights"], artifact.arrays))


def _encode_pieces(model_name: str) -> tuple[list[str], NDArray[np.float32]]:
    """Encode each vocabulary entry that matches `_PIECE_PATTERN` as a one-token sentence."""
    tokenizer, model = load_pretrained(model_name)
    import torch

    vocabulary = tokenizer.get_vocab()
    pieces = sorted(filter(_PIECE_PATTERN.fullmatch, vocabulary), key=vocabulary.__getitem__)
    token_ids = [[tokenizer.cls_token_id, vocabulary[p], tokenizer.sep_token_id] for p in pieces]
    with torch.inference_mode():
        batches = torch.tensor(token_ids).split(_BATCH_SIZE)
        vectors = [model(input_ids=batch).last_hidden_state.mean(dim=1) for batch in batches]
    return pieces, torch.cat(vectors).numpy()


def _compress_vectors(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Project ``vectors`` onto their leading principal components and quantize them to int8."""
    centred = vectors - vectors.mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    projected = centred @ axes[:, ::-1][:, :_DIMENSION_COUNT]
    # A coarse quantization step makes the compressed file a third smaller.
    step = projected.std() / 8
    return np.clip(np.rint(projected / step), -127, 127).astype(np.int8)
