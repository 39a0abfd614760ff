"""The JSON format of frames, and their sentences."""

import json

import pytest

from covey import Frame, InputError

# The example of the task-discovery thesis.
THESIS_DOCUMENT = {
    "entity": "date",
    "target": "AGG",
    "filter_by": {"hood": "russian hill"},
    "filter_operation": {"hood": "="},
    "column_aggregate_by": "date",
    "column_aggregate_operation": "mean",
    "row_aggregate_by": ["price", "sqft"],
    "row_operation": "/",
    "ml_type": "regression",
}
# Format version 1 with every extension. Later releases must parse it to the same frame.
EXTENDED_DOCUMENT = {
    "entity": ["store", "item"],
    "target": "units",
    "filter": {"or": [["price", ">", 5], {"not": ["kind", "=", "gift"]}]},
    "column_aggregate_by": ["store", "item"],
    "column_aggregate_operation": "sum",
    "ml_type": "regression",
    "time": {"column": "day", "window": "1 week", "lead": "2 days", "lag": "4 weeks"},
    "exclude": ["receipt"],
    "split_by": {"time": "day"},
}


@pytest.mark.parametrize("document", [THESIS_DOCUMENT, EXTENDED_DOCUMENT])
def test_frame_round_trips_through_json_file(document, tmp_path):
    Frame.from_dict(document).save(tmp_path / "frame.json")
    assert json.loads((tmp_path / "frame.json").read_text()) == document
    assert Frame.load(tmp_path / "frame.json") == Frame.from_dict(document)


def test_sentence_describes_every_field():
    assert Frame.from_dict(EXTENDED_DOCUMENT).sentence == (
        "The task is to build a regression model to predict the total units for each store and "
        "item over the week starting 2 days ahead, from the previous 4 weeks, among rows where "
        'price is above 5 or not (kind is "gift").'
    )


def test_from_dict_accepts_thesis_notation():
    document = THESIS_DOCUMENT | {"column_aggregate_operation": "MEAN", "row_operation": "÷"}
    assert Frame.from_dict(document) == Frame.from_dict(THESIS_DOCUMENT)
    empty_document = dict.fromkeys(THESIS_DOCUMENT, "NONE") | {"entity": "root", "target": "y"}
    assert Frame.from_dict(empty_document | {"ml_type": "regression"}) == Frame(
        target="y", ml_type="regression"
    )


def test_from_dict_uses_single_operand_as_target():
    document = THESIS_DOCUMENT | {"row_aggregate_by": ["price"], "row_operation": None}
    assert Frame.from_dict(document).target == "price"


def test_column_named_root_is_not_root_entity():
    frame = Frame(entity="root", target="y", ml_type="regression")
    assert Frame.from_json(frame.to_json()).entity == "root"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_from_json_accepts_windows_encodings(encoding):
    assert Frame.from_json(json.dumps(THESIS_DOCUMENT).encode(encoding)) == Frame.from_dict(
        THESIS_DOCUMENT
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"ml_type": "ranking"}, "'ml_type' is 'ranking'"),
        ({"target": None}, "'target' is missing"),
        ({"target": "price"}, "'target' is 'price'"),
        ({"row_operation": "**"}, "'row_operation'"),
        ({"row_operation": None}, "'row_operation' is missing"),
        ({"row_aggregate_by": ["price"]}, "'row_aggregate_by'"),
        ({"filter_operation": {"hood": "like"}}, "'filter_operation'"),
        ({"filter_operation": {}}, "'filter_operation' has no entry for 'hood'"),
        ({"filter_by": {"hood": ["a"]}}, "'filter_by'"),
        ({"filter": {"xor": [["a", "=", 1]]}}, "'filter'"),
        ({"column_aggregate_by": "hood"}, "'column_aggregate_by'"),
        ({"column_aggregate_operation": ["mean"]}, "'column_aggregate_operation'"),
        ({"entity": None, "column_aggregate_by": None}, "'entity' is missing"),
        ({"entitty": "date"}, "'entitty'.*write 'entity'"),
        ({"time": {"column": "t", "window": "1m"}}, "'time.window'"),
        ({"time": {"column": "t", "window": "1 month", "lag": "9 days"}}, "'time.lag'"),
        ({"version": 3}, "upgrade covey"),
    ],
)
def test_from_dict_error_names_invalid_field(overrides, message):
    with pytest.raises(InputError, match=message):
        Frame.from_dict(THESIS_DOCUMENT | overrides)


@pytest.mark.parametrize("text", ["{", "[]", "[" * 100_000])
def test_from_json_rejects_malformed_document(text):
    with pytest.raises(InputError, match="JSON"):
        Frame.from_json(text)
