"""`letterlock init`, `serve` and `worker`. They import the server only when they run."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from letterlock import loading
from letterlock.cli.failure import Failure
from letterlock.cli.options import AsJson, DatabaseUrl, Home, RedisUrl

if TYPE_CHECKING:
    from letterlock.serve import Serving


LogLevel = Annotated[str | None, typer.Option(help="debug, info, warning or error.", show_default="info")]
LogFormat = Annotated[str | None, typer.Option(help="json, text, or auto: text on a terminal.", show_default="auto")]
StopSeconds = Annotated[float | None, typer.Option(help="How long a stop waits for sends.", show_default="20")]


def init(
    home: Home = None,
    database_url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make the home and the schema, and print the owner's token, once."""
    from letterlock_ops import settings
    from letterlock_ops.home import open_hub

    loaded = settings.load(home=home, database_url=database_url)
    hub, owner = open_hub(loaded)
    hub.store.close()
    if as_json:
        typer.echo(json.dumps({"home": str(loaded.home), "created": owner is not None, "token": owner and owner.token}))
    elif owner:
        typer.echo(f"Made a hub in {loaded.home}.\n{token_notice(owner.token)}")
    else:
        typer.echo(
            f"The hub in {loaded.home} is already set up. If its owner's token is lost, run `letterlock recover`."
        )


def serve(
    home: Home = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
    http: Annotated[str | None, typer.Option(help="HOST:PORT of the API.", show_default="127.0.0.1:8425")] = None,
    smtp: Annotated[str | None, typer.Option(help="HOST:PORT for mail, or off.", show_default="127.0.0.1:2525")] = None,
    smtp_hostname: Annotated[str | None, typer.Option(help="The name in the SMTP greeting.")] = None,
    smtp_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain; turns STARTTLS on.")] = None,
    smtp_key: Annotated[Path | None, typer.Option(help="Its PEM key, unless that is in the same file.")] = None,
    public_url: Annotated[str | None, typer.Option(help="Where others reach the API.")] = None,
    trusted_proxies: Annotated[str | None, typer.Option(help="Networks whose X-Forwarded-* headers count.")] = None,
    stop_seconds: StopSeconds = None,
    log_level: LogLevel = None,
    log_format: LogFormat = None,
    require_init: Annotated[
        bool, typer.Option("--require-init", help="Refuse to start before `init`, so that no token is logged.")
    ] = False,
    trial: Annotated[bool, typer.Option("--trial", hidden=True, help="For `upgrade`, on its private copy.")] = False,
) -> None:
    """Run the API, the SMTP listener and the workers. Each setting is also a LETTERLOCK_* variable."""
    flags = dict(locals())
    del flags["require_init"], flags["trial"]
    with loading.of_the_server():
        import uvloop

        from letterlock.serve import serve
        from letterlock_ops import logs, settings
        from letterlock_ops.home import open_existing
        from letterlock_ops.upgrade.handover import Lookout

    loaded = settings.load(**flags)
    logs.configure_server(loaded.log_level, loaded.log_format)
    if trial:
        from letterlock.trial_run import run_trial

        typer.echo(run_trial(loaded).model_dump_json())
        return
    lookout = Lookout(loaded)
    if require_init:
        with open_existing(loaded):
            pass
    if not lookout.kept:
        with loading.for_good():  # `_announce` ends it.
            uvloop.run(serve(loaded, _announce, lookout))
    if lookout.kept:
        from letterlock_ops.upgrade.watch import switch_over

        switch_over(loaded, lookout)


def worker(
    home: Home = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
    stop_seconds: StopSeconds = None,
    log_level: LogLevel = None,
    log_format: LogFormat = None,
    check: Annotated[bool, typer.Option("--check", help="Only say whether a worker of this home is well.")] = False,
) -> None:
    """Run deliveries, webhooks and sweeps for a hub on PostgreSQL."""
    flags = dict(locals())
    del flags["check"]
    from letterlock_ops import settings

    loaded = settings.load(**flags)
    if check:
        if not loaded.pulse_file.exists() or time.time() - loaded.pulse_file.stat().st_mtime > loaded.node_seconds:
            raise Failure(f"No worker of {loaded.home} has reached its database in {loaded.node_seconds:g} seconds.")
        return
    with loading.for_good():
        import uvloop

        from letterlock.worker import work
        from letterlock_ops import logs

    logs.configure_server(loaded.log_level, loaded.log_format)
    uvloop.run(work(loaded, lambda: typer.echo("The worker is ready.")))


def _announce(serving: "Serving") -> None:
    loading.end()
    if serving.owner_token:
        typer.echo(f"{token_notice(serving.owner_token)}  export LETTERLOCK_URL={serving.url}\n")
        typer.echo("With those set, `letterlock console` prints a link to the console.")
    smtp = f"at {serving.smtp}" if serving.smtp else "is off"
    typer.echo(f"Letterlock is ready: API at {serving.url}, SMTP {smtp}.")


def token_notice(token: str) -> str:
    return f"This is the owner's token. It is shown only once:\n\n  export LETTERLOCK_TOKEN={token}\n"
