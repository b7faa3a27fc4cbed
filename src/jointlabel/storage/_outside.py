"""Objects from other packages, such as a user's base learner, stored through skops."""

import io
from typing import Any
from zipfile import ZipFile

from ._archive import check_entries


def dump_outside(value: Any) -> bytes:
    """Return an object as skops stores it, having checked that it can be read back."""
    import skops.io

    try:
        content = skops.io.dumps(value)
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"The model holds a {type(value).__name__} that cannot be saved without pickle "
            f"({error}). Define its functions and classes at the top level of a module, not as "
            "lambdas, or use another learner."
        ) from error
    return content


def untrusted_types(content: bytes) -> set[str]:
    """Return the types in a part that skops does not vouch for. Nothing is built or imported."""
    import skops.io

    with ZipFile(io.BytesIO(content)) as archive:
        check_entries(archive, len(content))
    return set(skops.io.get_untrusted_types(data=content))


def load_outside(content: bytes, trusted: list[str]) -> Any:
    """Build the object in a part."""
    import skops.io

    try:
        return skops.io.loads(content, trusted=trusted)
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"The model holds an object from outside jointlabel that cannot be built here "
            f"({error}). Install the package that defines it, in the version used for training."
        ) from error
