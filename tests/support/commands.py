"""The binary as an operator runs it: in a folder of its own, with nothing set."""

import os
import subprocess

from .deployment import BINARY, EmbeddedNode
from .outcomes import PATIENCE


def ovation(folder, *arguments, **variables):
    """Runs a command that ends by itself."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OVATION_")}
    return subprocess.run(
        [BINARY, *map(str, arguments)],
        cwd=folder,
        env={**env, **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )


class Command(EmbeddedNode):
    """A command that serves. Only its address is chosen for it."""

    def __init__(self, folder, *arguments, **variables):
        super().__init__(folder, BINARY, variables)
        self.arguments = arguments

    def _prepare(self):
        return [self.binary, *self.arguments, "--listen", self.address]

    def _working_directory(self):
        return self.directory

    def __exit__(self, *exception):
        self.close_clients()
        super().__exit__(*exception)
