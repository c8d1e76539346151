"""The HTTP API as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from dilog import __version__
from dilog.api import lineage, promises, questions, receiving
from dilog.api.faults import Fault, answer_faults
from dilog.api.guard import Guard
from dilog.history.executions import Executions
from dilog.ingest.cache import Cache
from dilog.ingest.intake import prepare
from dilog.ingest.posts import loading_posts
from dilog.ingest.store import Store

_DOCS, _SCHEMA = "/docs", "/openapi.json"


def create_app(store: Store, *, token: str = "", max_body: int = 10_000_000) -> FastAPI:
    """The API over a store, which is made if need be. Without a token, only for this machine."""
    prepare(store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with loading_posts(store):
            yield

    app = FastAPIOffline(
        lifespan=lifespan,
        title="dilog",
        summary="Search the runs of every system, and send in new ones.",
        version=__version__,
        docs_url=_DOCS,
        static_url=f"{_DOCS}/static",
        openapi_url=_SCHEMA,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # else the page calls swagger.io
        responses={code: {"model": Fault, "description": "A fault"} for code in ("4XX", "503")},
        # The guard checks the token. This tells the reference page to ask for it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
    )
    app.state.store = store
    app.state.cache = Cache.of_store(store, Executions.of)
    app.include_router(questions.router)
    app.include_router(promises.router)
    app.include_router(lineage.router)
    app.include_router(receiving.router)
    answer_faults(app)
    routes = (route for route in receiving.router.routes if isinstance(route, APIRoute))
    intake = {route.path for route in routes if route.methods == {"POST"}}
    app.add_middleware(
        Guard, token=token, max_body=max_body, public=(_DOCS, _SCHEMA), intake=intake
    )
    return app
