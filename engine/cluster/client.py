"""Reaches Temporal, and puts jobs in its queues."""

import asyncio
import re
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowHandle
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.cluster.workflow import HEARTBEAT_TIMEOUT, Job, JobWorkflow
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.postgres import PostgresStore

_ADDRESS = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", re.ASCII)
_ANSWER_WITHIN = timedelta(seconds=15)


def shared(store: Store) -> PostgresStore:
    if not isinstance(store, PostgresStore):
        raise UsageError("Temporal's workers need a shared store. Set FLOWDECK_STORE=postgresql://USER@HOST/DATABASE")
    return store


def task_queue(store: PostgresStore, *, for_batches: bool) -> str:
    """Each store has its own. Batches have theirs, or runs that wait for batches could take up every place."""
    return f"flowdeck-{'batches' if for_batches else 'runs'}-{store.id}"


async def connect(address: str) -> Client:
    """The namespace, TLS and API key come from Temporal's own settings, such as TEMPORAL_NAMESPACE."""
    if not _ADDRESS.fullmatch(address):
        raise UsageError(f"Temporal's address is HOST:PORT, such as localhost:7233, not {address!r}.")
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        async with asyncio.timeout(_ANSWER_WITHIN.total_seconds()):
            client = await Client.connect(**settings)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except (RuntimeError, RPCError, OSError) as error:
        raise _unreachable(address, error) from error
    return client


async def enqueue(client: Client, store: PostgresStore, job: Job) -> WorkflowHandle[JobWorkflow, None]:
    """Starts the job's workflow, or wakes the one that is under way."""
    return await client.start_workflow(
        JobWorkflow.run,
        job,
        id="-".join(filter(None, ("flowdeck", store.id[:8], job.run_id, job.part))),
        task_queue=task_queue(store, for_batches=bool(job.part)),
        start_signal="wake",
        task_timeout=HEARTBEAT_TIMEOUT / 2,
        rpc_timeout=_ANSWER_WITHIN,
    )


def require(store: Store, address: str) -> None:
    shared(store)
    blocking(connect(address))


def submit(store: Store, run_id: str, address: str) -> None:
    async def send() -> None:
        try:
            await enqueue(await connect(address), shared(store), Job(run_id))
        except RPCError as error:
            raise _unreachable(address, error) from error

    blocking(send())


def _unreachable(address: str, error: Exception) -> UsageError:
    # The client's errors are nested Rust structures, whose last quoted text is the cause.
    reason = (re.findall(r'"([^"]+)"', str(error)) or [str(error) or "it does not answer"])[-1]
    return UsageError(f"Temporal at {address} cannot be used: {reason.rstrip('.')}. Check the address and the server.")
