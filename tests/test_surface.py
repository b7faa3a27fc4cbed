import hashlib

import pytest

import jointlabel as jl
from tests.surface import COMMAND_PAGE, RECORD, broken_promises, command_page, surface

# The number of lines that the record had at each release, and how their SHA-256 starts.
RELEASED = {1299: "f1e8e2a72db735ea"}


def test_every_recorded_export_signature_and_flag_still_works():
    assert broken_promises(RECORD.read_text("utf-8").splitlines(), surface()) == []


def test_the_record_has_only_grown():
    lines = RECORD.read_text("utf-8").splitlines(keepends=True)
    for count, checksum in RELEASED.items():
        assert hashlib.sha256("".join(lines[:count]).encode()).hexdigest().startswith(checksum)


@pytest.mark.parametrize(
    ("current", "kept"),
    [
        ("f(a, b=1, c=2, *, d=3, e=4)", True),
        ("f(a=0, b=1, d=3)", True),
        ("g(a, b=1, *, d=3)", False),
        ("f(a, b=2, *, d=3)", False),
        ("f(a, c=2, b=1, *, d=3)", False),
        ("f(a, b=1)", False),
        ("f(a, b=1, *, d=3, e)", False),
    ],
)
def test_what_counts_as_a_break(current, kept):
    assert (broken_promises(["f(a, b=1, *, d=3)"], [current]) == []) == kept


def test_the_command_reference_is_current():
    assert command_page() == COMMAND_PAGE.read_text("utf-8")


def test_the_api_reference_lists_every_export():
    page = COMMAND_PAGE.with_name("api.md").read_text("utf-8")
    assert [name for name in jl.__all__ if f":: jointlabel.{name}\n" not in page] == []
