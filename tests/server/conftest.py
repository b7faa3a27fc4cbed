import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import uvicorn
from fastapi.testclient import TestClient

import jointlabel as jl
from jointlabel.server._app import reserved_port
from jointlabel.server._guards import Access
from jointlabel.server.reviewing._opening import open_session
from jointlabel.server.reviewing._routes import review_app
from jointlabel.server.serving._model_file import ModelFile
from jointlabel.server.serving._routes import serving_app

WORDS = {"billing": "invoice", "login": "password", "refund": "reimburse"}
FILLER = [
    "hello",
    "please",
    "today",
    "thanks",
    "again",
    "quickly",
    "team",
    "about",
    "my",
    "the",
    "our",
    "still",
]
ADDRESS = "http://127.0.0.1:8000"


def tickets(n_rows, seed=0):
    """Return generated texts, each of which names its tags by one word apiece, and those tags."""
    rng = np.random.default_rng(seed)
    tags = [[tag for tag in WORDS if rng.random() < 0.4] for _ in range(n_rows)]
    texts = [
        " ".join(rng.permutation([*map(WORDS.get, each), *rng.choice(FILLER, 5)])) for each in tags
    ]
    return texts, tags


def write_tickets(path, n_rows=80, n_tagged=30):
    texts, tags = tickets(n_rows)
    cells = [";".join(each) or "(none)" for each in tags[:n_tagged]] + [""] * (n_rows - n_tagged)
    ids = [f"{number:05}" for number in range(n_rows)]
    pd.DataFrame({"id": ids, "text": texts, "tags": cells}).to_csv(path, index=False)
    return tags


@pytest.fixture(scope="session")
def tagger():
    texts, tags = tickets(150, seed=1)
    return jl.Tagger("maxent").fit(pd.DataFrame({"text": texts}), tags)


@pytest.fixture
def model_file(tagger, tmp_path):
    jl.save(tagger, tmp_path / "model.jlm")
    return ModelFile(tmp_path / "model.jlm", jl.load)


@pytest.fixture
def client(model_file):
    with TestClient(serving_app(model_file, Access()), base_url=ADDRESS) as client:
        yield client


@pytest.fixture
def start_review(tmp_path):
    """Open the review of a file, closing the one before, and fit its model."""
    sessions = []

    def start(name="tickets.csv", labels="tags", method="br", **options):
        if sessions:
            sessions.pop().close()
        path, database = tmp_path / name, tmp_path / "review.sqlite"
        sessions.append(open_session(path, database, jl.Tagger(method), labels=labels, **options))
        sessions[0].refit()
        return sessions[0]

    yield start
    for session in sessions:
        session.close()


class Tab:
    """Makes the review page's requests, as one browser tab."""

    def __init__(self, session, name="first"):
        app = review_app(session, Access())
        self.client = TestClient(app, base_url=ADDRESS, headers={"X-Tab": name})

    def post(self, path, expect=200, **body):
        reply = self.client.post(f"/api/{path}", json=body)
        assert reply.status_code == expect, reply.text
        return reply.content if path.startswith("export") and expect == 200 else reply.json()

    def overview(self):
        return self.client.get("/api/overview").json()

    def tags(self):
        return {tag["name"]: tag for tag in self.client.get("/api/tags").json()}

    def confirm(self, card, names, expect=200):
        tags = [self.tags()[name]["id"] for name in names]
        shown = {key: card[key] for key in ("row", "version", "route", "checked")}
        return self.post("confirm", expect, tags=tags, **shown)


@contextmanager
def listening(app):
    """Serve an application on a free loopback port, and yield its address."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with reserved_port("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)
