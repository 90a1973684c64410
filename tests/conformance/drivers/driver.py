"""The Python client's driver. docs/internals/conformance.md says what it reads and writes."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from tests.conformance.values import from_json, to_json
from worldshard.client import ClientError, Disconnected, connect

clients, tasks, logins = {}, set(), AsyncExitStack()


def write(**line):
    print(json.dumps(line), flush=True)


def start(coroutine):
    tasks.add(task := asyncio.create_task(coroutine))
    task.add_done_callback(tasks.discard)


def error_json(error):
    if isinstance(error, ValueError):
        return {"type": "BadInput"}
    if not isinstance(error, ClientError):
        return {"type": "Bug", "reason": repr(error)}
    known = {name: getattr(error, name, None) for name in ("code", "reason")}
    return {"type": type(error).__name__, **known}


def read(source, names):
    return {name: getattr(source, name) for name in names.split()}


def entity_json(entity):
    motion = read(entity, "id kind position altitude velocity facing")
    return motion | {"props": to_json(entity.props)}


def state_json(client):
    view, camera, terrain = client.view, client.camera, client.terrain
    return {
        **read(client, "tick tick_rate map instance map_size url resumes"),
        **read(client, "fingerprint can_steer correction round_trip"),
        "me": entity_json(client.me),
        "entities": [entity_json(entity) for entity in client.entities.values()],
        "view": view and [view.shape, view.radius, view.leave_radius],
        "camera": camera and [camera.x, camera.y, camera.half_width, camera.half_depth],
        "terrain": terrain and read(terrain, "cell bounds known changed_at"),
    }


def frame_json(frame):
    return {
        **read(frame, "tick snapshot entered left destroyed"),
        "changed": [[id, to_json(props)] for id, props in frame.changed.items()],
        "events": [
            read(event, "entity name channel") | {"fields": to_json(event.fields)}
            for event in frame.events
        ],
    }


async def report(session, client):
    try:
        async for frame in client:
            write(session=session, frame=frame_json(frame), state=state_json(client))
    except Disconnected:
        pass
    write(session=session, ending=error_json(await client.wait_closed()))


def pose(entity, tick):
    return [*entity.position_at(tick), entity.facing_at(tick)]


async def perform(session, do, **fields):
    client = clients.get(session)
    match do:
        case "connect":
            login = connect(
                fields.pop("urls"),
                options=from_json(fields.pop("options")),
                on_state=lambda state: write(session=session, connection=state),
                on_fingerprint=lambda new: write(session=session, fingerprint=new),
                **fields,
            )
            clients[session] = await logins.enter_async_context(login)
            start(report(session, clients[session]))
        case "call":
            return to_json(await client.call(fields["command"], **from_json(fields["arguments"])))
        case "move_to" | "move_camera" | "steer":
            getattr(client, do)(**fields)
        case "describe":
            return to_json(await client.describe())
        case "draw":
            predicted = [*client.predicted_position, client.predicted_facing]
            tick = client.render_tick()
            entities = [[id, *pose(entity, tick)] for id, entity in client.entities.items()]
            return {"tick": tick, "entities": entities, "predicted": predicted}
        case "poses":
            return [pose(client.entities[fields["entity"]], tick) for tick in fields["ticks"]]
        case "is_free":
            return [client.terrain.is_free(x, y) for x, y in fields["points"]]
        case "close":
            await client.close()
    return None


async def answer(id, **request):
    try:
        write(id=id, value=await perform(**request))
    except Exception as error:
        write(id=id, error=error_json(error))


async def main():
    lines = asyncio.StreamReader(limit=1 << 26)
    protocol = asyncio.StreamReaderProtocol(lines)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    async with logins:
        async for line in lines:
            start(answer(**json.loads(line)))


if __name__ == "__main__":
    asyncio.run(main())
