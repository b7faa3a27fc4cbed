"""The words that label cells use for yes, no, nothing and unknown."""

import re

from .._label_spec import name_key, tidy, truth
from .._options import quoted

EXCEL_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)
# What programs write for a missing value. Case matters, as NAT may be a tag.
GAP_WORDS = frozenset({"nan", "NaN", "NaT", "null", "NULL", "None"})
_GAP_SIGNS = frozenset({"", "n/a", "<na>", "\\n"})
_TAG_CHARACTERS = 200
_NOUN = r"(tags?|labels?|topics?|genres?|categor(y|ies)|subjects?|keywords?)"
_NO_TAGS = re.compile(
    rf"[-–—]+|[(\[<]?(none|no[ _-]{_NOUN}( \w+)?)[)\]>]?|[(\[<](empty|blank|no \w+ listed)[)\]>]"
)
_MORE_FLAGS = {
    **dict.fromkeys(["checked", "selected", "ticked", "sim", "☑", "☒", "✅", "✔️", "☑️", "+1"], 1),
    **dict.fromkeys(["unchecked", "not checked", "unselected", "not selected", "unticked"], 0),
    **dict.fromkeys(["nee", "não", "nao", "☐", "❌", "(none)"], 0),
}


def flag_value(text: str) -> int | None:
    """Return 1 or 0 for a label cell that says yes or no, and None for anything else."""
    return _MORE_FLAGS.get(name_key(text), truth(text))


def is_number(word: str) -> bool:
    """Tell whether a cell is a plain number."""
    return word.lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdigit()


def is_gap(text: str) -> bool:
    """Tell whether a cell is blank, or a program's word for a missing value."""
    return text in GAP_WORDS or (len(text) < 5 and text.lower() in _GAP_SIGNS)


def is_placeholder(text: str) -> bool:
    """Tell whether a cell says in words that its row has no tags."""
    return len(text) < 40 and bool(_NO_TAGS.fullmatch(name_key(text)))


def tag_name(text: str) -> str:
    """Tidy a tag that someone typed, or raise ``ValueError`` if a file could not hold it."""
    tag = tidy(text)
    if is_gap(tag) or is_placeholder(tag) or tag in unknown_marks():
        raise ValueError(f"{quoted(text)} cannot be a tag: in a file it means no tags, or unknown.")
    if len(tag) > _TAG_CHARACTERS or not tag.isprintable():
        raise ValueError(f"A tag is at most {_TAG_CHARACTERS} printable characters.")
    return tag


def unknown_marks(value: object = None) -> frozenset[str]:
    """Return the cells that mean unknown, with each spelling of the user's own ``value``."""
    marks = {"?", "??", "???", *EXCEL_ERRORS}
    if value is not None:
        text = re.sub(r"^(-?\d+)[.,]0*$", r"\1", str(value).strip())
        marks |= {text, text.lower(), text.upper(), text.title()}
        marks |= {f"{text}{end}" for end in (".0", ",0", ".00")} | {text.replace("-", "−")}
    return frozenset(marks)
