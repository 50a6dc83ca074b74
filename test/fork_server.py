"""Runs lit's commands in forks of one process, since imports take most of a short run.

`start` writes a stub for each tool. The stub hands its arguments, folder, environment and standard
streams to the server, and exits with the status that the fork sends back.
"""

import atexit
import gc
import marshal
import os
import pkgutil
import select
import socket
import socketserver
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

TOOLS = ("low-opt", "low-run", "filecheck")
SCRIPTS = {}
"""The server's entry points, by the tool's name."""
PRELOADED = ("lowdialect", "lowpasses", "lowtools.cli", "lowtools.text", "lowtools.report")

STUB = """#!{python} -IS
import _socket, marshal, os, struct, sys

server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))])
server.sendall(marshal.dumps((sys.argv, os.getcwd(), dict(os.environ))))
status = server.recv(1)
os._exit(status[0]) if status else os.abort()  # A crash must not satisfy `not`.
"""


def start(environment, tools=TOOLS):
    """Starts a server that ends with this process, and returns the folder of the stubs."""
    folder = tempfile.TemporaryDirectory(prefix="lit-")
    address = os.path.join(folder.name, "socket")
    for tool in tools:
        stub = Path(folder.name, tool)
        stub.write_text(STUB.format(python=os.path.realpath(sys.executable), address=address))
        stub.chmod(0o700)
    server = subprocess.Popen(
        [sys.executable, "-P", __file__, address],
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(folder.cleanup)
    atexit.register(server.communicate)
    if not server.stdout.readline():
        raise RuntimeError("the tools cannot be imported")
    return folder.name


class ToolRun(socketserver.StreamRequestHandler):
    def handle(self):
        _, streams, _, _ = socket.recv_fds(self.request, 1, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        sys.stdin, sys.stdout, sys.stderr = map(open, range(3), "rww", (-1, -1, 1))
        sys.argv, folder, environment = marshal.load(self.rfile)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        try:
            sys.exit(SCRIPTS[Path(sys.argv[0]).name].load()())
        except SystemExit as stop:
            status = stop.code or 0
            if not isinstance(status, int):
                print(status, file=sys.stderr)
                status = 1
        except Exception:
            traceback.print_exc()
            return
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(bytes([status]))


class ToolServer(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = socket.SOMAXCONN
    max_children = sys.maxsize


def preload():
    gc.disable()
    for package in map(import_module, PRELOADED):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    SCRIPTS.update({script.name: script for script in entry_points(group="console_scripts")})
    for tool in TOOLS:
        SCRIPTS[tool].load()
    gc.freeze()
    gc.enable()


def serve(address):
    """Until standard input closes."""
    preload()
    with ToolServer(address, ToolRun) as server:
        print("ready", flush=True)
        while server in select.select([server, sys.stdin], [], [])[0]:
            server.handle_request()


if __name__ == "__main__":
    serve(sys.argv[1])
