"""`pb`: the messages and enum values of the .proto files, generated on import."""

import importlib
import sys
import tempfile
from types import SimpleNamespace

from grpc_tools import protoc

from localcluster.support import CHECKOUT

PROTO = CHECKOUT / "protocol/proto"
FILES = ["marks", "moderation", "room", "socket"]


def _generate():
    with tempfile.TemporaryDirectory() as folder:
        sources = [f"ovation/v1/{name}.proto" for name in FILES]
        if protoc.main(["protoc", f"-I{PROTO}", f"--python_out={folder}", *sources]) != 0:
            raise RuntimeError(f"cannot compile the files in {PROTO}")
        sys.path.insert(0, folder)
        modules = [importlib.import_module(f"ovation.v1.{name}_pb2") for name in FILES]
        sys.path.remove(folder)
    names = (item for module in modules for item in vars(module).items())
    return SimpleNamespace(**{name: value for name, value in names if name[0].isupper()})


pb = _generate()
