"""Which ARFF attributes are labels: the user's choice, Mulan's XML or MEKA's ``-C``."""

import os
import re
from pathlib import Path

from defusedxml import ElementTree

from ...runtime import suggestion, user_path
from .._label_spec import LabelSpec, select_labels
from .._options import listed, option
from .._streams import damaged, inner_name
from ._arff_syntax import ArffFile


def find_labels(file: ArffFile, path: Path, spec: LabelSpec) -> list[int]:
    """Return the positions of the label attributes."""
    names = [attribute.name for attribute in file.attributes]
    if isinstance(spec, str | os.PathLike) and str(spec).lower().endswith(".xml"):
        return _positions(user_path(spec), names, path)
    binary = [attribute.name for attribute in file.attributes if len(attribute.values) == 2]
    hint = f" Attributes with two values: {listed(binary)}." if binary else ""
    if spec is not None:
        return select_labels(spec, names, path, hint)

    beside = sorted(other for other in path.parent.glob("*.[xX][mM][lL]") if other.is_file())
    stem = inner_name(path).stem.lower()
    for own in (stem, re.sub(r"[-_.](train|test)$", "", stem)):
        for xml in beside:
            if xml.stem.lower() == own:
                return _positions(xml, names, path)
    others = {xml: labels for xml in beside if (labels := _labels_if_mulan(xml))}
    fitting = {frozenset(labels): xml for xml, labels in others.items() if labels <= set(names)}
    if len(fitting) == 1:
        return _positions(next(iter(fitting.values())), names, path)
    if count := _meka_count(file):
        if abs(count) >= len(names):
            raise ValueError(f"{path} declares -C {count}, and has only {len(names)} attributes.")
        return list(range(count) if count > 0 else range(len(names) + count, len(names)))
    if fitting:
        raise ValueError(
            f"Several label files fit {path}: {listed(xml.name for xml in fitting.values())}. "
            f"Name one with {option('labels')}."
        )
    for xml, labels in others.items():
        if labels & set(names):
            return _positions(xml, names, path)  # Raises the error that names the misfit.
    raise ValueError(
        f"{path} does not say which attributes are labels. Put its Mulan XML file beside it, or "
        f"set {option('labels')} to names, a pattern, first:N or last:N.{hint}"
    )


def _meka_count(file: ArffFile) -> int:
    """Return MEKA's count of labels, unless a filter has since moved them from that end."""
    match = re.search(r"(?:^|[\s:])-[Cc]\s+(-?[0-9]{1,9})", file.relation)
    if not match:
        return 0
    count = int(match[1])
    # Weka appends each filter to the relation's name.
    filters = set(re.findall(r"attribute\.(\w+)", file.relation[match.end() :]))
    if filters & {"Remove", "Reorder"} or (count < 0 and "StringToWordVector" in filters):
        return 0
    chosen = file.attributes[:count] if count > 0 else file.attributes[count:]
    return 0 if filters and any(len(each.values) != 2 for each in chosen) else count


def _positions(xml: Path, names: list[str], path: Path) -> list[int]:
    labels = _read_xml(xml)
    if not labels:
        raise ValueError(f'{xml} lists no labels. It needs a <label name="..."> for each.')
    if missing := sorted(labels - set(names)):
        raise ValueError(
            f"{xml} lists {listed(missing)}, which {path} has no attribute for."
            f"{suggestion(missing[0], set(names) - labels)}"
        )
    return [index for index, name in enumerate(names) if name in labels]


def _read_xml(xml: Path) -> set[str]:
    try:
        root = ElementTree.parse(xml).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise damaged(xml, error) from None
    return {node.get("name", "") for node in root.iter() if node.tag.rpartition("}")[2] == "label"}


def _labels_if_mulan(xml: Path) -> set[str]:
    try:
        return _read_xml(xml) if xml.stat().st_size < 2**25 else set()
    except (OSError, ValueError):
        return set()
