"""Refusals, in one form for sockets and HTTP, and waiting for what trails."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

# Only a failing test waits this long, so it can allow for a busy machine.
PATIENCE = 30


class Refused(Exception):
    """`code` is spelt as in the HTTP API. `status` and `headers` are None on a socket."""

    def __init__(self, code, message, retry_after_ms=0, status=None, headers=None):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.retry_after_ms = retry_after_ms
        self.status = status
        self.headers = headers


@contextmanager
def refused(code, naming="", status=None):
    """Expects the block to be refused. Afterwards, `.value` is the refusal."""
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    assert caught.value.message
    assert naming in caught.value.message
    assert status in (None, caught.value.status)


def outcome(request, *args, **kwargs):
    """Makes the request, and returns "done" or the code of its refusal."""
    try:
        request(*args, **kwargs)
    except Refused as refusal:
        return refusal.code
    return "done"


def eventually(read, expected=True, timeout=PATIENCE):
    """Asserts that `read()` comes to equal `expected`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.03)
    assert found == expected


def in_parallel(work, inputs):
    inputs = list(inputs)
    with ThreadPoolExecutor(min(len(inputs), 16)) as pool:
        return list(pool.map(work, inputs))


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(5)}"
