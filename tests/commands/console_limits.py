"""Clients that hold on to the console at $CONSOLE. console.bats names the one to run."""

import http.client
import json
import os
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

ADDRESS = urlsplit(os.environ["CONSOLE"]).netloc
TOKEN = Path(os.environ["MOUNT_DIRECTORY"], "reader.token").read_text().strip()


def ask(method, path, body=None, source="127.0.0.1"):
    """Returns the connection, which stays open, and the status: None if the connection was closed."""
    connection = http.client.HTTPConnection(ADDRESS, timeout=60, source_address=(source, 0))
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    try:
        connection.request(method, path, body and json.dumps(body), headers)
        return connection, connection.getresponse().status
    except ConnectionError:
        return connection, None


def connections():
    held = [ask("GET", "/", source="127.0.0.2") for _ in range(257)]
    assert [status for _, status in held] == [200] * 256 + [None]
    assert ask("GET", "/")[1] == 200


def unread_results():
    def query(size):
        return ask("POST", "/api/v1/sql", {"sql": f"SELECT zeroblob({size // 2})"})

    held = [query(30 << 20) for _ in range(10)]
    assert [status for _, status in held] == [200] * 9 + [503]
    for connection, _ in held:
        connection.close()
    deadline = time.monotonic() + 30
    while query(2)[1] != 200:
        assert time.monotonic() < deadline


{"connections": connections, "unread_results": unread_results}[sys.argv[1]]()
