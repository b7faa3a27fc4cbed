"""The critical-difference diagram (Demšar 2006), with one line for each method."""

from matplotlib.axes import Axes

from ..metrics import find_metric
from ._record import Record
from ._style import BLUE, GREY, INK, shorten


def draw_ranks(ax: Axes, ranking: Record) -> None:
    """Draw the mean ranks, and join the methods that Nemenyi's test cannot tell apart."""
    ranks, gap = ranking["mean_ranks"], ranking["critical_difference"]
    places = range(len(ranks))
    worse = [method in ranking["worse_than_best"] for method in ranking["order"]]
    ax.scatter(ranks, places, color=[GREY if behind else BLUE for behind in worse], zorder=3)
    ax.plot([ranks[0], ranks[0] + gap], [-1, -1], color=INK, marker="|", lw=1.2)
    ax.axvspan(ranks[0], ranks[0] + gap, color=BLUE, alpha=0.08, lw=0)
    right = max(len(ranks), ranks[0] + gap)
    groups = indistinct_groups(ranks, gap)
    step = (right - 1) / max(14, 2 * len(groups))
    for number, (first, last) in enumerate(groups, 1):
        ax.vlines(right + number * step, first - 0.2, last + 0.2, color=INK, lw=2.5)
    names = [f"{shorten(name, 16)}  {ranks[i]:.2f}" for i, name in enumerate(ranking["order"])]
    ax.set_yticks([-1, *places], [f"CD  {gap:.2f}", *names])
    ax.set_xticks(range(1, len(ranks) + 1, 1 + len(ranks) // 10))
    ax.set(xlim=(1 - step, right + (len(groups) + 1) * step), ylim=(len(ranks) - 0.5, -1.6))
    ax.set(title=find_metric(ranking["metric"]).title, xlabel="Mean rank (1 is best)")
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")


def indistinct_groups(ranks: list[float], gap: float) -> list[tuple[int, int]]:
    """Return the first and last place of each longest run of sorted ranks within ``gap``."""
    groups: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(place for place, other in enumerate(ranks) if other - rank <= gap)
        if last > first and (not groups or last > groups[-1][1]):
            groups.append((first, last))
    return groups
