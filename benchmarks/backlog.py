"""Tagging a large backlog: ``python -m benchmarks.backlog``, on a machine that is otherwise idle.

It times the start of ``predict``, its ``--jobs``, and the memory of a Dask cluster's client.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from distributed import LocalCluster

import jointlabel as jl

from ._common import publish, table

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
DATA = Path(os.environ.get("JOINTLABEL_DATA", "data"))
N_ROWS, PART_ROWS = 500_000, 25_000
# The command, which then prints its own peak memory.
MEASURED = """
import atexit, re
from jointlabel.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def python(*arguments):
    """Return the seconds on the clock, and the output."""
    start = time.perf_counter()
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run(line, env=os.environ | ONE_THREAD, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


def predict(folder, source, output, *options):
    """Return the seconds on the clock, and the peak megabytes."""
    files = (folder / "model.jlm", folder / source, "-o", folder / output)
    seconds, printed = python("-c", MEASURED, "predict", *files, *options)
    return seconds, int(printed.split()[-1]) / 1024


def quickest(timed, *arguments):
    return min(timed(*arguments)[0] for _ in range(3))


def run(folder):
    data = jl.read(DATA / "goemotions/train.csv", labels="tags")
    jl.save(jl.Tagger().fit(data), folder / "model.jlm")
    backlog = data.X.sample(N_ROWS, replace=True, random_state=0)
    backlog[:10].to_csv(folder / "ten.csv", index=False)
    backlog.to_csv(folder / "all.csv", index=False)
    start = quickest(predict, folder, "ten.csv", "out.csv")
    imports = quickest(python, "-c", "import sklearn.linear_model, pandas")
    one, two = (quickest(predict, folder, "all.csv", "out.csv", "--jobs", n) for n in (1, 2))
    memory = []
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster:
        for n_rows in (N_ROWS // 10, N_ROWS):
            (parts := folder / str(n_rows)).mkdir()
            for first in range(0, n_rows, PART_ROWS):
                backlog[first : first + PART_ROWS].to_parquet(
                    parts / f"{first}.parquet", index=False
                )
            where = ("--scheduler", cluster.scheduler_address)
            memory.append(predict(folder, parts, f"out-{n_rows}", *where)[1])
            assert len(pd.read_parquet(folder / f"out-{n_rows}")) == n_rows
    rows = [
        (
            "Ten rows, against importing scikit-learn",
            f"{start:.1f} s",
            f"{imports:.1f} s",
            start / imports,
        ),
        (f"{N_ROWS:,} rows with `--jobs 1`, against 2", f"{one:.1f} s", f"{two:.1f} s", one / two),
        (
            "The same, less the time for ten rows",
            f"{one - start:.1f} s",
            f"{two - start:.1f} s",
            (one - start) / (two - start),
        ),
        (
            f"The Dask client's memory on {N_ROWS:,} rows, against a tenth",
            f"{memory[1]:.0f} MB",
            f"{memory[0]:.0f} MB",
            memory[1] / memory[0],
        ),
    ]
    return table(["`predict`", "This", "Against", "Ratio"], [(*r[:3], f"{r[3]:.2f}") for r in rows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        publish("backlog", run(Path(scratch)))
