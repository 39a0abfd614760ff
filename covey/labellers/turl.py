"""A labeller modelled on TURL: a transformer over the whole table, with a visibility matrix.

As in TURL, a cell occupies one position, whose input is the mean embedding of its tokens. A column
is classified from the mean hidden state of its name and the mean hidden state of its cells.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.errors import InputError
from covey.geometry.arrays import BoolArray, FloatArray, IntArray
from covey.labellers.optimization import create_batches
from covey.labellers.pretrained import load_pretrained
from covey.labellers.word_vectors import split_words
from covey.nn.layers import Tensor, Weights
from covey.nn.training import OptimizerConfig, import_torch, seed_torch, train_network
from covey.plugins import Bundle
from covey.plugins.labelling import LABELS, ColumnScorer, LabelledTable, Settings, TableSample

NO_INDEX = -1
_MAX_CONTEXT_TOKENS, _MAX_NAME_TOKENS, _MAX_CELL_TOKENS, _MAX_POSITIONS = 32, 6, 8, 512
_SCHEDULES = {
    "constant": lambda progress: 1.0,
    "linear": lambda progress: 1 - progress,
    "warmup": lambda progress: min(progress / 0.1, (1 - progress) / 0.9),
}


class TableSequence(NamedTuple):
    """A linearized table. Each field has one entry for each element of the sequence.

    ``columns`` is `NO_INDEX` for the context. ``rows`` is `NO_INDEX` for the context and the names.
    """

    token_ids: list[list[int]]
    positions: IntArray
    columns: IntArray
    rows: IntArray


def compute_visibility(columns: IntArray, rows: IntArray) -> BoolArray:
    """Compute which elements may attend to each other.

    The context and the names attend to each other. A cell attends to its row and to its column,
    which includes the column name.
    """
    is_cell = rows != NO_INDEX
    both_metadata = ~is_cell[:, None] & ~is_cell
    same_column = (columns[:, None] == columns) & (columns != NO_INDEX)
    return both_metadata | same_column | ((rows[:, None] == rows) & is_cell)


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.6g}"
    return str(value).removesuffix("T00:00:00").replace("NaT", "")


def _linearize_table(tokenizer: Any, sample: TableSample) -> Iterator[TableSequence]:
    """Yield one sequence, or one for each block of columns if `_MAX_POSITIONS` is too few."""

    def tokenize_texts(texts: list[str], max_length: int) -> list[list[int]]:
        if not texts:
            return []
        options = {"add_special_tokens": False, "truncation": True, "max_length": max_length}
        return [ids or [tokenizer.unk_token_id] for ids in tokenizer(texts, **options).input_ids]

    context = tokenizer(sample.context, truncation=True, max_length=_MAX_CONTEXT_TOKENS).input_ids
    names = tokenize_texts([" ".join(split_words(name)) for name in sample.names], _MAX_NAME_TOKENS)
    step = max(1, (_MAX_POSITIONS - _MAX_CONTEXT_TOKENS) // (_MAX_NAME_TOKENS + sample.n_rows))
    for start in range(0, len(names), step):
        elements = [([token], i, NO_INDEX, NO_INDEX) for i, token in enumerate(context)]
        position = len(context)
        for column, name in enumerate(names[start : start + step]):
            elements += [([token], i, column, NO_INDEX) for i, token in enumerate(name, position)]
            position += len(name)
            texts = [_format_value(value) for value in sample.columns[start + column]]
            cells = tokenize_texts(texts, _MAX_CELL_TOKENS)
            elements += [(cell, position - 1, column, row) for row, cell in enumerate(cells)]
        token_ids, *indices = zip(*elements, strict=True)
        yield TableSequence(list(token_ids), *map(np.array, indices))


class TurlNetwork:
    """The pretrained encoder ``model_name``, with frozen embeddings, and a linear head."""

    def __init__(self, model_name: str) -> None:
        torch = import_torch()
        self.tokenizer, self.encoder = load_pretrained(model_name)
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.head = torch.nn.Linear(2 * self.encoder.config.hidden_size, len(LABELS))
        self.module = torch.nn.ModuleDict({"encoder": self.encoder, "head": self.head})

    @property
    def trainable_parameters(self) -> dict[str, Tensor]:
        """The parameters that are trained and stored, by name."""
        return {name: p for name, p in self.module.named_parameters() if p.requires_grad}

    def compute_logits(self, sequence: TableSequence) -> Tensor:
        """Compute the label logits of each column of ``sequence``."""
        torch, config = import_torch(), self.encoder.config
        to_tensor = partial(torch.as_tensor, device=self.head.weight.device)
        embeddings = torch.nn.functional.embedding_bag(
            to_tensor(np.concatenate(sequence.token_ids)),
            self.encoder.get_input_embeddings().weight,
            to_tensor(np.cumsum([0, *map(len, sequence.token_ids[:-1])])),
        )
        is_cell = sequence.rows != NO_INDEX
        is_masked = ~compute_visibility(sequence.columns, sequence.rows)
        positions = sequence.positions.clip(max=config.max_position_embeddings - 1)
        states = self.encoder(
            inputs_embeds=embeddings[None],
            attention_mask=to_tensor(is_masked * np.float32(-1e4))[None, None],
            position_ids=to_tensor(positions)[None],
            token_type_ids=to_tensor(is_cell * (getattr(config, "type_vocab_size", 1) - 1))[None],
        ).last_hidden_state[0]
        in_column = sequence.columns == np.arange(sequence.columns.max() + 1)[:, None]
        masks = in_column & ~is_cell, in_column & is_cell
        poolings = [to_tensor(mask / mask.sum(axis=1, keepdims=True).clip(1)) for mask in masks]
        return self.head(torch.cat([pooling.float() @ states for pooling in poolings], dim=1))


def fit_weights(tables: Sequence[LabelledTable], settings: Settings) -> Bundle:
    """Fine-tune ``settings["model"]``, on a GPU if there is one, and store it in half precision."""
    if (schedule := _SCHEDULES.get(settings["schedule"])) is None:
        choices = ", ".join(_SCHEDULES)
        raise InputError(f"schedule={settings['schedule']!r} is unknown; choose from {choices}.")
    learning_rate, weight_decay = settings["learning_rate"], settings["weight_decay"]
    config = OptimizerConfig(learning_rate, weight_decay, schedule=schedule, max_gradient_norm=1.0)
    with seed_torch(settings["seed"]) as torch:
        network = TurlNetwork(settings["model"])
        device = "cuda" if torch.cuda.is_available() else "cpu"
        network.module.to(device).train()

        def compute_loss(_: Weights, batch: list[tuple[list[TableSequence], IntArray]]) -> Tensor:
            with torch.autocast(device, torch.bfloat16, enabled=settings["bfloat16"]):
                logits = [network.compute_logits(s) for sequences, _ in batch for s in sequences]
            labels = torch.tensor(np.concatenate([labels for _, labels in batch]), device=device)
            return torch.nn.functional.cross_entropy(torch.cat(logits).float(), labels)

        data = [([*_linearize_table(network.tokenizer, t.sample)], t.label_indices) for t in tables]
        batches = create_batches(data, settings["batch_size"], settings["epochs"], settings["seed"])
        weights = train_network(network.trainable_parameters, compute_loss, batches, config)
    arrays = {name: array.astype(np.float16) for name, array in weights.items()}
    return Bundle({"model": settings["model"]}, arrays)


def load_scorer(weights: Bundle) -> ColumnScorer:
    """Return a function that computes the label probabilities of each column of a table."""
    with seed_torch(0) as torch, torch.no_grad():
        network = TurlNetwork(weights.meta["model"])
        for name, parameter in network.trainable_parameters.items():
            parameter.copy_(torch.tensor(weights.arrays[name]))

    def score_columns(sample: TableSample) -> FloatArray:
        with torch.inference_mode():
            logits = map(network.compute_logits, _linearize_table(network.tokenizer, sample))
            return np.asarray(torch.cat(list(logits)).softmax(dim=1), dtype=np.float64)

    return score_columns
