import asyncio

import httpx

from razzou_harness.daemon.server import serve
from razzou_harness.errors import OwnerNeeded
from razzou_harness.files import socket_address


def test_bad_or_stalled_requests_get_errors_and_stop_nothing(tmp_path):
    socket = tmp_path / ("deep" * 40) / "api.sock"
    socket.parent.mkdir()

    async def handle(request):
        if request.plan == "m/P2":
            raise OwnerNeeded("Not yet.")
        return str(1 / len(request.plan))

    async def main():
        with socket_address(socket) as address:
            transport = httpx.AsyncHTTPTransport(uds=address)
            async with serve(socket, handle, lambda: {"paused": []}), httpx.AsyncClient(transport=transport) as client:
                _, stalled = await asyncio.open_unix_connection(address)
                reader, garbage = await asyncio.open_unix_connection(address)
                garbage.write(b"\x00garbage\r\n\r\n")
                await reader.read()
                bodies = ('{"plan": 1}', "{", '{"plan": "m/P2"}', '{"plan": ""}', '{"plan": "m/P1"}')
                replies = [await client.post("http://harness/v1/merge", content=body) for body in bodies]
                replies += [await client.get(f"http://harness/v1/{name}") for name in ("merge", "status")]
                stalled.close()
                return replies

    replies = asyncio.run(main())
    assert [reply.status_code for reply in replies] == [400, 400, 409, 500, 200, 404, 200]
    assert replies[0].json()["error"].startswith("plan: ")
    assert (replies[4].json(), replies[6].json()) == ({"message": "0.25"}, {"paused": []})
