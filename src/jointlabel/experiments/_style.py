"""The look that all plots share."""

from typing import Any

from ..runtime import printable

BLUE, GREY, INK = "#2166ac", "#9aa3ad", "#1f2933"
WIDTH = 3.8
STYLE: Any = {
    "font.size": 9,
    "text.color": INK,
    # A name such as $5_off$ is text, not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "grid.color": "#e8ebee",
    "legend.columnspacing": 1.0,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "xtick.color": INK,
    "xtick.major.size": 0,
    "xtick.minor.size": 0,
    "ytick.color": INK,
    "ytick.major.size": 0,
}


def shorten(name: str, most: int = 20) -> str:
    """Cut the middle out of a long name, since similar names tend to differ at an end."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[most // 2 + 1 - most :]}"
