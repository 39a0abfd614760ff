"""Exclusion of the columns in which a survey tool records when and how a response was collected."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covey.plugins import Claim, Encoder, Encoding
from covey.tables import Column, Schema
from covey.tables.names import split_words

# The patterns match the lower-case words of a name, joined without spaces. Only survey tools use
# the first set of names; other tables use the other two as well.
_TOOL_NAMES = re.compile(
    r"(response|respondent|collector|network)id|distributionchannel|userlanguage|recordeddate"
    r"|durationinseconds|externalreference|recipient(firstname|lastname|email)|qrecaptchascore"
    r"|startlanguage|lastpage|submissiontime|metainstanceid"
)
_TIME_NAMES = re.compile(
    r"((start|end|submit|submission|completion|stage|lastmodified)(date|time)|timestamp|datestamp"
    r"|(submitted|started|completed)(at|on)|date(submitted|started|lastaction)|timestarted"
    r"|zeitstempel|horodateur|marcatemporal)(utc)?|start|end"
)
_OTHER_NAMES = re.compile(
    r"status|progress|finished|ipaddress|location(latitude|longitude)|responsetype|seed|channel"
    r"|collector|browser|useragent|timetaken|interviewtime|duration(seconds)?"
    r"|q\d+(firstclick|lastclick|pagesubmit|clickcount)"
)
_MIN_QUESTIONS = 3


def detect_metadata(frame: pd.DataFrame, columns: Sequence[Column], schema: Schema) -> list[Claim]:
    """Claim the metadata of a table that has a survey tool's columns, or several questions."""
    keys = {column: "".join(split_words(column.name)) for column in schema}
    tool_count = sum(bool(_TOOL_NAMES.fullmatch(key)) for key in keys.values())
    question_count = sum(
        column.role == "ordinal" or bool(re.search(r"\?|^[Qq]\d+([_.]\w+)?$", str(column.name)))
        for column in schema
    )
    is_export = tool_count >= 2 or (tool_count and question_count >= _MIN_QUESTIONS)
    patterns = [_TOOL_NAMES, _TIME_NAMES, _OTHER_NAMES] if is_export else []
    # A form without a tool's columns must consist mostly of questions.
    is_form = question_count >= max(_MIN_QUESTIONS, len(schema.input_columns) / 2)
    names = tuple(
        column.name
        for column in columns
        if column.is_feature
        and (
            any(pattern.fullmatch(keys[column]) for pattern in patterns)
            or (is_form and column.role == "date" and _TIME_NAMES.fullmatch(keys[column]))
        )
    )
    return [Claim("metadata", names)] if 0 < len(names) < len(schema.input_columns) else []


ENCODER = Encoder(
    "survey_metadata",
    lambda frame, claim: Encoding(0, "recorded by the survey tool"),
    lambda state, frame: np.empty((len(frame), 0)),
    detect=detect_metadata,
    description="excludes the timestamps, channel and location of a survey export",
)
