"""``jointlabel serve`` under 16 callers on loopback, beside ``Tagger.tag`` on single rows.

    python -m benchmarks.serve [--seconds 60] [--method auto]

The model is trained on banking. Half-way through, its file is replaced by a copy.
"""

import argparse
import http.client
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

import jointlabel as jl

from ._common import publish, table

N_CALLERS, N_DIRECT = 16, 500


def direct_rates(tagger, rows):
    """Return the rows tagged one at a time in a second of the clock, and of the processor."""
    singles = [rows.iloc[[number]] for number in range(N_DIRECT)]
    tagger.tag(singles[0])
    start = np.array([time.perf_counter(), time.process_time()])
    for row in singles:
        tagger.tag(row)
    return N_DIRECT / ([time.perf_counter(), time.process_time()] - start)


def call(port, cases, deadline):
    """Send one row at a time until the deadline. Return each wait, and the number of errors."""
    waits, errors = [], 0
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for body, expected in itertools.cycle(cases):
            if (start := time.perf_counter()) > deadline:
                break
            try:
                connection.request("POST", "/v1/tag", body, {"Content-Type": "application/json"})
                errors += (
                    json.load(connection.getresponse())["rows"][0]["predicted_labels"] != expected
                )
            except (OSError, http.client.HTTPException, KeyError, ValueError):
                errors += 1
                connection.close()
            waits.append(time.perf_counter() - start)
    return waits, errors


def load(server, path, cases, seconds):
    """Return the waits, errors, server's processor time, and its memory after each sixth."""
    port, process = urlsplit(server.stdout.readline().split()[-1]).port, psutil.Process(server.pid)
    used, deadline, memory = sum(process.cpu_times()[:2]), time.perf_counter() + seconds, []
    with ThreadPoolExecutor(N_CALLERS) as pool:
        callers = [pool.submit(call, port, cases[n::N_CALLERS], deadline) for n in range(N_CALLERS)]
        for sixth in range(6):
            time.sleep(seconds / 6)
            memory.append(process.memory_info().rss / 1e6)
            if sixth == 2:
                os.replace(shutil.copy(path, path.with_suffix(".new")), path)
    waits, errors = zip(*(caller.result() for caller in callers), strict=True)
    return np.concatenate(waits), sum(errors), sum(process.cpu_times()[:2]) - used, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    data = jl.read(Path(os.environ["JOINTLABEL_DATA"], "banking", "banking.csv"), "intents")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "banking.jlm")
        jl.save(jl.Tagger(options.method, hold_out=False).fit(data), path)
        tagger = jl.load(path)
        bodies = [json.dumps({"rows": [row]}).encode() for row in data.X.to_dict("records")]
        cases = list(zip(bodies, map(list, tagger.predict_labels(data.X)), strict=True))
        direct = direct_rates(tagger, data.X)
        command = [sys.executable, "-m", "jointlabel", "serve", path, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                waits, errors, used, memory = load(server, path, cases, options.seconds)
            finally:
                server.terminate()
    served = len(waits) / np.array([options.seconds, used])
    lines = zip(["By the clock", "By processor time"], served, direct, strict=True)
    median, slowest = 1000 * np.percentile(waits, [50, 99])
    publish(
        "serve",
        table(
            ["Rows a second", "Served", "`Tagger.tag`", "Ratio"],
            [(name, f"{a:.0f}", f"{b:.0f}", f"{a / b:.2f}") for name, a, b in lines],
        ),
        f"Of {len(waits):,} requests, {errors} failed or differed from `predict`. Half took under "
        f"{median:.0f} ms, and 99% under {slowest:.0f} ms. After each sixth of the run, the server "
        f"held {', '.join(f'{each:.0f}' for each in memory)} MB.",
    )


if __name__ == "__main__":
    main()
