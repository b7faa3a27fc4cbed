import http.client
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from jointlabel.server.reviewing._database import FORMAT_VERSION, Database

from .conftest import Tab, write_tickets

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_opens_whole(tmp_path, start_review, version):
    """The fixtures were written by the release of their format, and must never be rewritten."""
    shutil.copytree(FIXTURES / f"format-{version}", tmp_path, dirs_exist_ok=True)
    tab = Tab(start_review(labels=None))
    assert tab.post("export/file") == (tmp_path / "exported.csv").read_bytes()
    assert tab.overview()["progress"]
    while tab.overview()["undo"]:
        tab.post("undo")
    assert tab.post("export/file") == (tmp_path / "undone.csv").read_bytes()


def test_other_files_are_refused_and_left_alone(tmp_path):
    path = tmp_path / "review.sqlite"
    with closing(Database(path)), pytest.raises(ValueError, match="open in another review"):
        Database(path)
    for pragma, cause in [
        ("user_version = 99", "newer"),
        ("application_id = 1", "another program"),
    ]:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA {pragma}")
        with pytest.raises(ValueError, match=cause):
            Database(path)
    path.write_text(text := "text,tags\n" * 100)
    with pytest.raises(ValueError, match="not a review's database"):
        Database(path)
    assert path.read_text() == text


def test_decisions_never_meet_other_rows(tmp_path, start_review):
    write_tickets(path := tmp_path / "tickets.csv")
    start_review()
    header, *lines = path.read_text().splitlines()
    path.write_bytes("\r\n".join([header, *lines]).encode("utf-8-sig"))
    start_review()
    path.write_text("\n".join([header, *reversed(lines)]))
    with pytest.raises(ValueError, match="other rows"):
        start_review()


def test_a_killed_server_loses_nothing(tmp_path, start_review):
    write_tickets(tmp_path / "tickets.csv", n_tagged=3)
    flags = ["--labels", "tags", "--database", "review.sqlite", "--port", "0"]
    command = [sys.executable, "-m", "jointlabel", "review", "tickets.csv", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().rpartition(":")[2].strip("/\n"))
            body = json.dumps({"row": 50, "version": 0, "tags": [1], "checked": 3})
            headers = {"X-Tab": "tab", "Content-Type": "application/json"}
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
                connection.request("POST", "/api/confirm", body, headers)
                assert connection.getresponse().status == 200
        finally:
            server.kill()
    card = Tab(start_review()).post("open", row=50)
    assert (card["status"], card["ticked"]) == ("confirmed", [1])
