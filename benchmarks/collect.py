"""Copy the benchmarks' latest results into their marked places in docs/figures.md."""

import re

from jointlabel.runtime import atomic_path

from ._common import RESULTS

PAGE = RESULTS.parent.parent / "docs" / "figures.md"
SECTION = re.compile(r"(<!-- begin (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill(section):
    result = RESULTS / f"{section[2]}.md"
    if not result.exists():
        print(f"No new result for {section[2]}")
        return section[0]
    return f"{section[1]}\n{result.read_text('utf-8')}\n{section[3]}"


if __name__ == "__main__":
    with atomic_path(PAGE) as scratch:
        scratch.write_text(SECTION.sub(fill, PAGE.read_text("utf-8")), "utf-8")
