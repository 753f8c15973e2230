"""Wait for a task's result."""

import asyncio
from typing import Annotated

import typer

from letterlock.cli import inputs, terminal
from letterlock.cli.commands import group
from letterlock.cli.inputs import Id
from letterlock.cli.options import AsJson
from letterlock_client import results
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError, TaskFailed
from letterlock_client.models import Task

app = group()

FAILED, CANCELLED, EXPIRED, NOT_ENDED = 3, 4, 5, 6


@app.command("result")
def result(task: Id, wait: Annotated[float, inputs.seconds("For it to end.")] = 0, as_json: AsJson = False) -> None:
    """Print a task's result as JSON. Exits with 3 if it failed, 4 if cancelled, 5 if expired and 6 if not yet ended."""
    try:
        ended = asyncio.run(_ended(task, wait))
    except TimeoutError as error:
        if isinstance(error.__cause__, ApiError):
            raise error.__cause__ from None
        terminal.remark(f"letterlock: {error} Give --wait more seconds.")
        raise typer.Exit(NOT_ENDED) from None
    if as_json or ended.state == "done":
        shown = ended.model_dump(mode="json")
        terminal.as_json(shown if as_json else shown["result"])
    if ended.state != "done":
        terminal.remark(f"letterlock: {TaskFailed(ended)}")
        raise typer.Exit(EXPIRED if ended.reason == "expired" else CANCELLED if ended.state == "cancelled" else FAILED)


async def _ended(task: str, wait: float) -> Task:
    async with AsyncConnection() as hub:
        return await results.ended(hub, task, wait)
