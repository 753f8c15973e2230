"""What a start would find for this user on this machine: the plugins, and a way to confine the runner's commands."""

from collections.abc import Iterator

from letterlock_connectors.loading import plugins, registry
from letterlock_ops.confinement import methods, network
from letterlock_ops.doctor.context import Context
from letterlock_ops.doctor.findings import Finding, counted, fault, ok, warning

_CURES = {
    "connector": "Mend or uninstall it, and run `letterlock plugin reload`.",
    "filter": "Mend or uninstall it: the hub does not start with it.",
}


def plugins_load(_: Context) -> Iterator[Finding]:
    found = [*registry.current().plugins, *map(plugins.load, plugins.installed(["filter"]))]
    failed = [each for each in found if each.problem and not each.lacks_extra]
    for each in failed:
        yield fault("plugin_failed", each.problem or "", _CURES[each.entry.role], each.entry.package)
    if not failed:
        outside = sum(each.entry.package != plugins.OWN_PACKAGE for each in found)
        yield ok(f"{counted(outside, 'plugin')} can be loaded." if outside else "There are none.")


def can_confine(_: Context) -> Iterator[Finding]:
    try:
        method = methods.best()
    except methods.Unavailable as error:
        cure = "Start runners as a user who cannot read the home. Any other refuses to start without --unconfined."
        yield warning("no_confinement", f"The runner cannot confine its commands. {error}", cure)
    else:
        yield ok(" ".join([f"The runner confines its commands with {method.name}.", *method.limits()]))
        yield _closing_network(method)


def _closing_network(method: methods.Method) -> Finding:
    try:
        barrier = network.best_barrier(method)
    except methods.Unavailable as error:
        cure = "A runner with --connection refuses to start without --unconfined. Use Linux 6.7 or later."
        return warning("open_network", f"The runner cannot close its commands' network. {error}", cure)
    closed = f"With --connection, it closes their network with {barrier.name}."
    return ok(" ".join([closed, *network.still_open(barrier.gaps())]))
