"""The hold on outreach that follows a restore."""

from fastapi import Response

from letterlock.api import oversight
from letterlock.console.guard import Pages
from letterlock.console.visit import Visit

pages = Pages()


@pages.get("/restore-hold")
async def restore_hold_page(visit: Visit) -> Response:
    return await visit.page("restore_hold.html", hold=await visit.do(oversight.get_restore_hold))


@pages.post("/restore-hold/lift")
async def lift_restore_hold(visit: Visit) -> Response:
    await visit.do(oversight.lift_restore_hold)
    return visit.go("lifted")
