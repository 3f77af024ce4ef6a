"""The HTTP interface: all that the page does. Docstrings here become the OpenAPI description."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse

from egosense.api.journal import Journal
from egosense.errors import NotFound
from egosense.sensors.names import Sensor
from egosense.service.lesson import LiveLesson, LiveSpan, Taught
from egosense.service.live_catalog import ActivityChange, ActivitySwitches, NewActivity
from egosense.service.outputs.status import ActivitySummary, ExampleSummary, SensorStatus, Status
from egosense.service.web.hub import Hub
from egosense.service.web.state import AppState
from egosense.service.web.warned import with_warnings


def _get_state(request: Request) -> AppState:
    """It waits for a service that is still loading its models."""
    return request.app.state.get_state()


def _get_hub(request: Request) -> Hub:
    return request.app.state.hub


State = Annotated[AppState, Depends(_get_state)]
MessageHub = Annotated[Hub, Depends(_get_hub)]


@dataclass(frozen=True, slots=True)
class SwitchBody:
    on: bool


state_routes = APIRouter(prefix="/api", tags=["state"])


@state_routes.get("/snapshot")
def snapshot(request: Request, hub: MessageHub) -> Response:
    """What a new subscriber to `/api/stream` gets first, with the number to resume from."""
    if hub.status and hub.status.kind == "run":
        _get_state(request).service.drop_forgotten()
    (message,), _ = hub.after(None)
    return Response(message, media_type="application/json")


@state_routes.get("/status")
def status(request: Request, hub: MessageHub) -> Status | None:
    """The sensors' states and the service's health. Null while the models load."""
    if hub.status is None or hub.status.kind == "journal":
        return hub.status
    return replace(hub.status, now=round(_get_state(request).service.now(), 3))


@state_routes.get("/sensors")
def list_sensors(state: State) -> dict[Sensor, SensorStatus]:
    service = state.service
    return service.wait_for(service.sensors)


@state_routes.put("/sensors/{sensor}")
def switch_sensor(state: State, sensor: Sensor, switch: SwitchBody) -> SensorStatus:
    """Off releases the device, and no window made after the reply has its data."""
    service = state.service
    return service.wait_for(lambda: service.switch(sensor, switch.on))


activity_routes = APIRouter(prefix="/api/activities", tags=["activities"])


@activity_routes.get("")
def list_activities(state: State) -> list[ActivitySummary]:
    state.live_catalog.refresh()
    return list(state.live_catalog.activities)


@activity_routes.post("", status_code=201)
def add_activity(state: State, activity: NewActivity) -> ActivitySummary:
    """An activity known by words alone."""
    return state.live_catalog.add_activity(activity)


@activity_routes.patch("", status_code=204)
def switch_activities(state: State, switched: ActivitySwitches) -> None:
    """Enables and disables several at once, by their ids."""
    state.live_catalog.switch_activities(switched)


@activity_routes.patch("/{activity_id}")
def change_activity(state: State, activity_id: str, change: ActivityChange) -> ActivitySummary:
    """Fields that are left out stay as they are."""
    return state.live_catalog.change_activity(activity_id, change)


@activity_routes.delete("/{activity_id}", status_code=204)
def remove_activity(state: State, activity_id: str) -> None:
    """Its examples go with it."""
    state.live_catalog.remove_activity(activity_id)


teaching_routes = APIRouter(prefix="/api", tags=["teaching"])


@teaching_routes.post("/teach", response_model=Taught)
@with_warnings
def teach(state: State, hub: MessageHub, lesson: LiveLesson) -> Response:
    """Replies when the take is over and saved. Meanwhile the status has it as `take`."""
    return JSONResponse(asdict(state.teacher.teach(lesson, hub.events())))


@teaching_routes.delete("/teach", status_code=204)
def cancel_take(state: State) -> None:
    state.teacher.cancel()


@teaching_routes.post("/events/{event_id}/wrong")
def mark_wrong(
    state: State, hub: MessageHub, event_id: str, span: LiveSpan | None = None
) -> Taught:
    """Keeps the event's span as a "not this" example of its activity, once."""
    if (event := next((each for each in hub.events() if each.id == event_id), None)) is None:
        raise NotFound(f"No recent event has the id {event_id!r}.")
    return state.teacher.mark_wrong(event, span or LiveSpan())


@teaching_routes.get("/background")
def list_background(state: State) -> list[ExampleSummary]:
    """The examples that count against every activity."""
    state.live_catalog.refresh()
    return state.live_catalog.background


@teaching_routes.delete("/examples/{example_id}", status_code=204)
def remove_example(state: State, example_id: str) -> None:
    """Erases it."""
    with state.live_catalog.changing() as library:
        library.remove_example(example_id)


@teaching_routes.post("/examples/{example_id}/restore", status_code=204)
def restore_example(state: State, example_id: str) -> None:
    """Puts back one of the last few that were deleted, unless egosense has stopped since."""
    with state.live_catalog.changing() as library:
        library.store.restore_example(example_id)


@teaching_routes.get("/changes")
def list_changes(state: State) -> Response:
    """A list of Change: what was taught, added, changed and imported, oldest first."""
    changes = state.live_catalog.library.changes()
    return Response(msgspec.json.encode(changes), media_type="application/json")


@teaching_routes.post("/changes/{number}/undo", status_code=204)
def undo_change(state: State, number: int) -> None:
    """Takes back one change, and keeps those made since."""
    with state.live_catalog.changing():
        Journal(core=state.journal, activities=state.live_catalog.catalog.only).undo(number)


@teaching_routes.post("/examples/{example_id}/undo", status_code=204)
def undo_example(state: State, example_id: str) -> None:
    """Takes back this example's part of the change that added it."""
    with state.live_catalog.changing() as library:
        library.store.undo(example_id=example_id)
