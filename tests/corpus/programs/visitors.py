"""visitors.py PORT RATE SECONDS [BURST]: HTTP requests on a schedule, however slow the replies are.

With BURST, that many come at once, each on a new connection.
"""

import asyncio
import contextlib
import sys
import time

port, rate, seconds, burst = map(int, [*sys.argv[1:], "0"][:4])
idle = []


async def visit():
    with contextlib.suppress(OSError):
        reader, writer = (
            idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        )
        writer.write(b"GET /index.html HTTP/1.1\r\nHost: localhost\r\n\r\n")
        if await reader.read(1 << 16) and not burst:
            idle.append((reader, writer))
        else:
            writer.close()


async def main():
    start = time.monotonic()
    visits = []
    for number in range(0, rate * seconds, burst or 1):
        await asyncio.sleep(start + number / rate - time.monotonic())
        visits += [asyncio.create_task(visit()) for _ in range(burst or 1)]


asyncio.run(main())
