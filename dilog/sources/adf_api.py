"""Asks Azure Data Factory for its runs, through the official SDK."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from dilog.model.errors import DilogError, require

Row = dict[str, Any]

KEPT = timedelta(days=45)
"""How long the service remembers a run."""

_PARALLEL = 4  # a factory answers 1,000 monitoring queries a minute
_RETRIES = 10
_ADVICE = {
    401: "Sign in with `az login`.",
    403: "You need the Data Factory Contributor role, or one that may query the factory's runs.",
    404: "Check the subscription, the resource group and the factory's name.",
    429: "Azure keeps throttling the requests: try again in a few minutes.",
}


def connect(subscription: str, **options: Any) -> Any:
    """The SDK's client with the user's Azure login. It waits and retries when it is throttled."""
    credential = require("azure.identity", "adf").DefaultAzureCredential()
    sdk = require("azure.mgmt.datafactory", "adf")
    return sdk.DataFactoryManagementClient(
        credential, subscription, retry_status=_RETRIES, **options
    )


@dataclass(frozen=True)
class Factory:
    """One factory. Rows are as the REST API gives them, with the factory's name added."""

    client: Any
    resource_group: str
    name: str

    def runs(
        self,
        since: datetime,
        until: datetime,
        known: Collection[str] = (),
        progress: Callable[[int, int], None] | None = None,
    ) -> Iterator[list[Row]]:
        """Each pipeline run that changed in this time, with its activity runs; then the triggers'.

        `known` are the ids of pipeline runs to leave out.
        """
        listed = self._pages(self.client.pipeline_runs.query_by_factory, since, until)
        runs = [run for run in listed if run["runId"].lower() not in known]

        def with_activities(run: Row) -> list[Row]:
            # A long run's first activities may have ended before `since`.
            ask = self.client.activity_runs.query_by_pipeline_run
            return [run, *self._pages(ask, since - KEPT, until + KEPT, run["runId"])]

        pool = ThreadPoolExecutor(_PARALLEL)
        try:
            for done, rows in enumerate(pool.map(with_activities, runs), 1):
                if progress:
                    progress(done, len(runs))
                yield rows
        finally:
            pool.shutdown(cancel_futures=True)
        if runs:
            yield list(self._pages(self.client.trigger_runs.query_by_factory, since, until))

    def _pages(
        self, ask: Callable[..., Any], since: datetime, until: datetime, *run_id: str
    ) -> Iterator[Row]:
        from azure.core.exceptions import AzureError

        query = {"lastUpdatedAfter": since.isoformat(), "lastUpdatedBefore": until.isoformat()}
        while True:
            try:
                # These queries change nothing, so they may be repeated although they are POSTs.
                page = ask(
                    self.resource_group, self.name, *run_id, query, retry_on_methods=["POST"]
                )
            except AzureError as error:
                raise DilogError(self._explained(error)) from error
            for row in page.value or ():
                record = row.as_dict() | {"dataFactoryName": self.name}
                is_copy = getattr(row, "activity_type", None) == "Copy"  # which names its tables
                yield record if is_copy else record | {"input": None}
            if not page.continuation_token:
                return
            query["continuationToken"] = page.continuation_token

    def _explained(self, error: Exception) -> str:
        from azure.core.exceptions import ClientAuthenticationError

        code = (
            401
            if isinstance(error, ClientAuthenticationError)
            else getattr(error, "status_code", 0)
        )
        said = str(error).partition("\n")[0].rstrip(".")
        return (
            f"The runs of {self.name} could not be fetched: {said}. {_ADVICE.get(code, '')}".strip()
        )
