import jointlabel as jl
from tests.surface import COMMAND_PAGE, RECORD, command_page, surface


def test_exports_signatures_and_flags_are_as_recorded():
    """A line may be added to the record, or gain an optional argument, but never be lost."""
    assert surface() == RECORD.read_text("utf-8").splitlines()


def test_the_command_reference_is_current():
    assert command_page() == COMMAND_PAGE.read_text("utf-8")


def test_the_api_reference_lists_every_export():
    page = COMMAND_PAGE.with_name("api.md").read_text("utf-8")
    assert [name for name in jl.__all__ if f":: jointlabel.{name}\n" not in page] == []
