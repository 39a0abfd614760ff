"""Evidence about the role of a column from its name."""

import re
from collections.abc import Hashable

from covey.tables.names import split_words

_CODE_PATTERN = re.compile(
    r"^(id|pk) (?!\d)|(^| )(id|ids|uid|uuid|guid|key|code|sku|ssn|isbn|ean|upc|iban|zip|zipcode"
    r"|postcode|postalcode|plz|phone|telephone|fax|rowid|userid|custid|customerid|kundennummer"
    r"|kundennr|identifier|barcode)( \d+)?$"
)
_INDEX_PATTERN = re.compile(
    r"unnamed \d+|column 1|index|idx|obs|row ?(no|num|number|names?)?|(s[lr]? ?)?n[or]|#|"
)
_DATE_PATTERN = re.compile(
    r"(^| )(date|datum|fecha|dob|born|birthday|joined|since|created|updated|hired|signup)( |$)"
    r"| (at|on)$"
)
_QUANTITY_WORDS = {"days", "hours", "minutes", "seconds", "to", "spend", "amount", "total"}
_ENTITY_PATTERN = re.compile(
    r"(account|acct|customer|client|member|order|invoice|ticket|patient|subject|participant"
    r"|employee|student|user|serial|record|case|sample|respondent|transaction|policy|phone"
    r"|mobile|card|store|product|item|part|ref|reference) ?(?P<suffix>no|nr|num|nbr|number|#)?"
)
_PERSONAL_PATTERN = re.compile(
    r"(^| )(e ?mail|surname|address|username|(first|last|full|user|customer|client|patient) ?name)$"
    r"|^name$"
)
_TEXT_PATTERN = re.compile(r"(^| )(notes?|comments?|remarks?|description|feedback|review|message)$")
_PRICE_PATTERN = re.compile(r"(^| )(price|cost|fee|fare|amount|charge|preis|prix|precio)s?( |$)")
_LABEL_PATTERN = re.compile(r"(clusters?|segment)( \d+)?( (id|label|name|no|number))?( \d+)?")
_OUTPUT_PATTERN = re.compile(
    r"cluster( \d+)? (strength|outlier|borderline|sparse|membership|proba|probability|distance"
    r"|flag|note|previous)( .*)?"
)


class NameHints:
    """Predicates on the lower-case words of the column name ``name``."""

    def __init__(self, name: Hashable) -> None:
        self._text = " ".join(split_words(name))

    @property
    def is_code(self) -> bool:
        """Whether the name denotes a code and not a measurement: "zip", "order no"."""
        entity_match = _ENTITY_PATTERN.fullmatch(self._text)
        return bool(_CODE_PATTERN.search(self._text) or (entity_match and entity_match["suffix"]))

    @property
    def is_row_key(self) -> bool:
        """Whether the name denotes a row key if the values are unique: "index", "account"."""
        return bool(_INDEX_PATTERN.fullmatch(self._text) or _ENTITY_PATTERN.fullmatch(self._text))

    @property
    def is_date(self) -> bool:
        """Whether the name denotes a date: "created at", but not "days since signup"."""
        is_quantity = not _QUANTITY_WORDS.isdisjoint(self._text.split())
        return bool(_DATE_PATTERN.search(self._text)) and not is_quantity

    @property
    def is_price(self) -> bool:
        """Whether the name denotes a price, for which 99 and 999 are ordinary values."""
        return bool(_PRICE_PATTERN.search(self._text))

    @property
    def is_personal(self) -> bool:
        """Whether the name denotes a person's name or address."""
        return bool(_PERSONAL_PATTERN.search(self._text))

    @property
    def is_free_text(self) -> bool:
        """Whether the name denotes free text: "comment", "description"."""
        return bool(_TEXT_PATTERN.search(self._text))

    @property
    def is_cluster_label(self) -> bool:
        """Whether the name denotes cluster labels: "cluster", "segment id"."""
        return bool(_LABEL_PATTERN.fullmatch(self._text))

    @property
    def is_covey_output(self) -> bool:
        """Whether the name is that of a column that covey adds: "cluster_strength"."""
        return bool(_OUTPUT_PATTERN.fullmatch(self._text))
