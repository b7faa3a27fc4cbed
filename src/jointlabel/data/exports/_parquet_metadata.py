"""What pandas and Hugging Face Datasets note in a Parquet file's schema."""

import json
from contextlib import suppress

import pandas as pd
import pyarrow as pa

from .._label_spec import tidy
from ..formats._table_file import TableFile
from ._view import View

_UNSOUND = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def read_categories(view: View, file: TableFile) -> None:
    """Restore categorical columns. For integers, only pandas' metadata tells which they are."""
    schema = file.schema or pa.schema([])
    names = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    with suppress(*_UNSOUND):
        columns = schema.pandas_metadata["columns"]
        names |= {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    for name in {tidy(str(name)) for name in names} & set(view.cells.columns):
        values = pd.Series(view.cells[name].tolist(), view.cells.index, dtype=object)
        view.cells = view.cells.assign(**{name: values.where(values.notna()).astype("category")})


def read_class_names(view: View, file: TableFile) -> None:
    """Take the names of each ``ClassLabel`` column, in which -1 stands for no label yet."""
    with suppress(*_UNSOUND):
        metadata = (file.schema or pa.schema([])).metadata
        for name, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            # A list of them is a Sequence, a List, a LargeList or a plain list of one.
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(item, dict) and item.get("_type") == "ClassLabel":
                view.ids[tidy(name)] = [tidy(str(each)) for each in item["names"]]
                view.options = {"unknown_value": "-1"}
