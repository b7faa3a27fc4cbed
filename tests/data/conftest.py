import pandas as pd
import pytest

import jointlabel as jl


@pytest.fixture
def save(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(save):
    """Read a CSV file that has these label columns, or these cells in a column "tags"."""

    def run(columns, labels="tags", **options):
        table = pd.DataFrame(columns if isinstance(columns, dict) else {"tags": columns})
        table.insert(0, "text", "hello")
        return jl.read(save("t.csv", table.to_csv(index=False)), labels, **options)

    return run
