"""A server of exact bytes, for what the simulator would never send."""

import asyncio
from contextlib import asynccontextmanager

from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import Priority, ReadBudget
from dashboard.upstream.client import Client, Connection

KEY = "sk-test-0123456789-abcdefghij"


def live():
    return Priority.LIVE


@asynccontextmanager
async def answering(
    body, status=200, headers="content-type: text/event-stream", chunk=65536, hang=False, late=b"", **options
):
    """A client whose server gives every request the same answer, in HTTP chunks of the given size.

    With no body it does not answer at all. `late` follows the chunks a moment later, as it is.
    """
    left_open = []

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        if body is None:
            return left_open.append(writer)
        head = f"HTTP/1.1 {status} X\r\n{headers}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n"
        writer.write(head.encode())
        for start in range(0, len(body), chunk):
            piece = body[start : start + chunk]
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        if late:
            await asyncio.sleep(0.1)
            writer.write(late)
        if hang:
            left_open.append(writer)
        else:
            writer.write(b"0\r\n\r\n")
            writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = Client(Connection(url, api_key=KEY, **options), ReadBudget(Bucket(6000)))
        turns = asyncio.create_task(client.budget.run())
        try:
            yield client
        finally:
            turns.cancel()
            await client.aclose()
            for writer in left_open:
                writer.close()


async def frames_of(body, **options):
    async with answering(body, **options) as client, client.stream("/v1/x", live, {}) as frames:
        return [frame.data async for frame in frames]
