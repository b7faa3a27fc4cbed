"""The Python examples of this manual and of released ones run, each page in an empty folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def examples(text):
    return [code for skipped, code in BLOCK.findall(text) if not skipped]


def pages():
    """Yield each page's examples. A released page that today's still begins with runs only once."""
    current = {
        page.name: examples(page.read_text("utf-8"))
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    }
    yield from (pytest.param(found, id=name) for name, found in current.items() if found)
    for manual in sorted(ROOT.glob("tests/released/manual-*.txt")):
        for section in manual.read_text("utf-8").split("\n## ")[1:]:
            name, found = section.partition("\n")[0], examples(section)
            if current.get(name, [])[: len(found)] != found:
                yield pytest.param(found, id=f"{manual.stem}/{name}")


@pytest.mark.parametrize("page", list(pages()))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JOINTLABEL_DATA", raising=False)
    namespace = {"__name__": "example"}
    for number, code in enumerate(page, start=1):
        exec(compile(code, f"example {number}", "exec"), namespace)
