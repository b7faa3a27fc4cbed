"""The routes of ``jointlabel serve``."""

import asyncio
import threading
import warnings
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import FastAPI, Response
from pydantic import BaseModel, Field

from .._app import EscapedJSON, add_page, new_app
from .._guards import MOST_BODY_BYTES, Access
from ._label_studio import predictions, read_controls
from ._model_file import ModelFile
from ._requests import MOST_ROWS, TagReply, TagRequest, answer, example_row

_Result = TypeVar("_Result")
_ANNOTATION_EVENTS = ("ANNOTATION_", "ANNOTATIONS_", "START_TRAINING")


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: str


class Setup(BaseModel):
    """Label Studio's greeting. Its other fields, a user's token among them, are dropped unread."""

    config: str | None = Field(None, alias="schema", description="The labelling configuration.")


class Task(BaseModel):
    """One of Label Studio's rows."""

    data: dict[str, Any]


class Tasks(BaseModel):
    """Label Studio's request for predictions."""

    tasks: list[Task] = Field(max_length=MOST_ROWS)
    label_config: str = Field(description="The labelling configuration, as XML.")


class Event(BaseModel):
    """Something that happened in Label Studio."""

    action: str = ""


class _Worker:
    """Does the model's work on one thread, in turn, and gives each caller its own warnings."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._local = threading.local()

    async def run(self, work: Callable[[], _Result]) -> tuple[_Result, list[str]]:
        def recorded() -> tuple[_Result, list[str]]:
            self._local.messages = {}
            return work(), list(self._local.messages)

        return await asyncio.wrap_future(self._pool.submit(recorded))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        show = warnings.showwarning

        def route(message: Warning | str, *details: Any, **more: Any) -> None:
            if hasattr(self._local, "messages"):
                self._local.messages[str(message)] = None
            else:
                show(message, *details, **more)

        # catch_warnings is not safe among threads, so it is entered once, and not for each request.
        with warnings.catch_warnings(action="always", category=UserWarning), self._pool:
            warnings.showwarning = route
            yield


def serving_app(model: ModelFile, access: Access) -> FastAPI:
    """Return the application that serves a model file."""
    worker = _Worker()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        async with worker.running():
            threading.Thread(target=model.watch, args=[stop], daemon=True).start()
            yield
            stop.set()

    app = new_app(
        access,
        open_paths=["/webhook"],  # Label Studio sends no password there, and nothing is done there.
        lifespan=lifespan,
        description=f"A request may have {MOST_ROWS:,} rows and {MOST_BODY_BYTES:,} bytes.",
        responses={"4XX": {"model": Refusal, "description": "The request was refused."}},
    )
    add_page(app, "/", "try.html")
    add_page(app, "/docs", "docs.html")

    @app.post("/v1/tag", response_model=TagReply, summary="Tag rows")
    async def tag(request: TagRequest) -> Response:
        """Give the answers of `jointlabel predict`, with tags as lists."""
        tagger, version = model.current
        rows, warned = await worker.run(lambda: answer(tagger, request))
        return EscapedJSON({"rows": rows, "model_version": version, "warnings": warned})

    @app.get("/v1/model", summary="Describe the model")
    async def describe() -> Response:
        """List its tags, and the columns that a row needs."""
        tagger, version = model.current
        facts = {
            "name": model.path.name,
            "model_version": version,
            "labels": tagger.label_names_,
            "columns": tagger.input_columns,
            "example_row": example_row(tagger),
            "joint": hasattr(tagger, "predict_joint"),
        }
        return EscapedJSON(facts)

    @app.get("/health", summary="Check that the server is ready")
    async def health() -> Any:
        """Answer at once, even under load. `reload_error` says why a new file was not taken up."""
        return {
            "status": "UP",
            "model_class": "jointlabel",
            "model_version": model.current.version,
            "reload_error": model.problem,
        }

    @app.post("/setup", summary="Label Studio: connect a project")
    def setup(request: Setup) -> Any:
        """Give the model's version. A project may connect before it lists any tags."""
        tagger, version = model.current
        try:
            read_controls(request.config or "<View/>", tagger.label_names_)
        except ValueError as error:
            _warn_for_label_studio(error)
        return {"model_version": version}

    @app.post("/predict", summary="Label Studio: predict tasks")
    async def predict(request: Tasks) -> Response:
        """Fill in each Choices and Taxonomy that lists any of the model's tags."""
        data = [task.data for task in request.tasks]
        try:
            found, warned = await worker.run(
                lambda: predictions(*model.current, request.label_config, data)
            )
        except ValueError as error:
            _warn_for_label_studio(error)
            raise
        for message in warned:
            _warn_for_label_studio(message)
        return EscapedJSON({"results": found})

    @app.post("/webhook", summary="Label Studio: note an event")
    async def webhook(event: Event) -> Response:
        """Acknowledge an event. Nothing is learnt from it: train again, and replace the file."""
        if event.action.startswith(_ANNOTATION_EVENTS):
            return EscapedJSON({"status": "ok", "result": None}, 201)
        return EscapedJSON({"status": "Unknown event"})

    return app


def _warn_for_label_studio(cause: object) -> None:
    """Tell whoever runs the server, since Label Studio does not show its replies' errors."""
    warnings.warn(f"Label Studio: {cause}", stacklevel=1)
