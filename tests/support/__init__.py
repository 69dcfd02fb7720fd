"""What the tests drive Ovation with. None of it shares code with the server."""

import pytest

pytest.register_assert_rewrite("support.api", "support.client", "support.outcomes")

from .client import ENCODINGS, Client, Closed  # noqa: E402
from .deployment import API_KEY, BINARY, Deployment  # noqa: E402
from .outcomes import Refused, eventually, in_parallel, outcome, refused, unique  # noqa: E402
from .tokens import JWT_SECRET, token  # noqa: E402
from .wire import pb  # noqa: E402

__all__ = [
    "API_KEY",
    "BINARY",
    "ENCODINGS",
    "JWT_SECRET",
    "Client",
    "Closed",
    "Deployment",
    "Refused",
    "eventually",
    "in_parallel",
    "outcome",
    "pb",
    "refused",
    "token",
    "unique",
]
