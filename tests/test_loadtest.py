"""The load test passes a sound server, and catches each kind of fault that a proxy adds."""

import json
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from support import API_KEY, BINARY, JWT_SECRET, Deployment, pb
from websockets.frames import Frame, Opcode
from websockets.streams import StreamReader

LOADTEST = BINARY.with_name("ovation-loadtest")
DANMU = ["--viewers=20", "--rate=20", "--seconds=1", "--seed=1"]
EVERYTHING = [*DANMU, "--tap-rate=100", "--tappers=5", "--likers=10", "--in-flight=2"]


def run(tmp_path, *arguments):
    file = tmp_path / f"{threading.get_ident()}.json"
    command = [LOADTEST, "run", f"--json={file}", *arguments]
    secrets = {"OVATION_API_KEY": API_KEY, "OVATION_JWT_SECRET": JWT_SECRET}
    done = subprocess.run(command, env=secrets, capture_output=True, text=True, timeout=120)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(file.read_text())


def relay(source, sink, message_type, tamper):
    """Copies HTTP as it is, and WebSocket messages through `tamper`, which edits them in place."""
    is_client = message_type is pb.ClientFrame
    with suppress(OSError), source, sink:
        data = source.recv(65536)
        is_websocket = b"upgrade: websocket" in data.lower()
        while data and not is_websocket:
            sink.sendall(data)
            data = source.recv(65536)
        sink.sendall(data)
        reader = StreamReader()
        while is_websocket:
            parser = Frame.parse(reader.read_exact, mask=is_client)
            try:
                while True:
                    next(parser)
                    if not (data := source.recv(65536)):
                        return
                    reader.feed_data(data)
            except StopIteration as parsed:
                frame = parsed.value
            if frame.opcode is Opcode.BINARY:
                message = message_type.FromString(bytes(frame.data))
                tamper(message)
                frame = Frame(Opcode.BINARY, message.SerializeToString())
            sink.sendall(frame.serialize(mask=is_client))


@contextmanager
def proxy(port, fault):
    """`fault(message, state)` sees both directions. `state` is its own for each socket."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            state = {"is_first": first.acquire(blocking=False)}
            client, server = self.request, socket.create_connection(("127.0.0.1", port))
            down = (server.dup(), client.dup(), pb.ServerFrame, lambda frame: fault(frame, state))
            threading.Thread(target=relay, args=down, daemon=True).start()
            relay(client.dup(), server, pb.ClientFrame, lambda frame: fault(frame, state))

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 64

    first = threading.Lock()
    with Server(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"--url=http://127.0.0.1:{listening.server_address[1]}"
        listening.shutdown()


def edit_items(edit):
    def fault(frame, state):
        if isinstance(frame, pb.ServerFrame) and frame.batch.items:
            items = [edited for item in frame.batch.items for edited in edit(item, state)]
            frame.batch.CopyFrom(
                pb.Batch(room=frame.batch.room, totals=frame.batch.totals, items=items)
            )

    return fault


@edit_items
def swap_two_for_one_viewer(item, state):
    if state["is_first"] and item.danmu.video_ms == 5:
        state["held"] = [type(item).FromString(item.SerializeToString())]
        return []
    return [item, *state.pop("held", [])]


@edit_items
def repeat_one(item, _):
    return [item] * (2 if item.danmu.video_ms == 19 else 1)


@edit_items
def lose_one_for_all(item, _):
    return [] if item.danmu.video_ms == 5 else [item]


@edit_items
def starve_one_viewer(item, state):
    return [] if state["is_first"] else [item]


def lose_taps(frame, _):
    if isinstance(frame, pb.ClientFrame) and frame.HasField("tap"):
        frame.tap.count -= 1


def let_the_total_fall(frame, state):
    if isinstance(frame, pb.ServerFrame) and frame.batch.totals.taps and not state.get("raised"):
        frame.batch.totals.taps += 1000
        state["raised"] = True


def acknowledge_likes_elsewhere(frame, _):
    if isinstance(frame, pb.ClientFrame) and frame.HasField("set_mark"):
        frame.set_mark.target = "another-post"


FAULTS = [
    (lambda frame, state: None, set()),
    (swap_two_for_one_viewer, {"order"}),
    (repeat_one, {"order"}),
    (lose_one_for_all, {"completeness"}),
    (starve_one_viewer, {"completeness"}),
    (lose_taps, {"taps"}),
    (let_the_total_fall, {"taps"}),
    (acknowledge_likes_elsewhere, {"marks"}),
]


def test_the_checker_catches_each_kind_of_mismatch(tmp_path):
    unlimited = {"user_danmu_rate": 0, "user_tap_rate": 0, "user_mark_rate": 0}
    deployment = Deployment(tmp_path, None, **unlimited).start()

    def verdict(fault):
        with proxy(deployment.a.port, fault) as url:
            status, report = run(tmp_path, url, *EVERYTHING)
        return status, {mismatch["kind"] for mismatch in report["mismatches"]}

    # Side by side, since the checker waits ten seconds for what never comes.
    try:
        with ThreadPoolExecutor(len(FAULTS)) as pool:
            verdicts = list(pool.map(verdict, [fault for fault, _ in FAULTS]))
    finally:
        deployment.kill()
    assert verdicts == [(1 if kinds else 0, kinds) for _, kinds in FAULTS]


@pytest.mark.parametrize("via", ["socket", "http"])
def test_a_sound_deployment_passes(a, b, via, tmp_path):
    urls = [f"--url={node.url}" for node in (a, b)]
    status, report = run(tmp_path, *urls, f"--via={via}", *EVERYTHING)
    assert (status, report["mismatches"]) == (0, [])
    assert (report["danmu_accepted"], report["deliveries_per_second"]) == (20, 400)


def test_the_floor_delivers_a_corpus_as_it_is_really_saved(tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    lines = [{"text": "你好", "mode": "top"}, {"text": "x" * 500}, {"text": " "}]
    corpus.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))).encode())
    for server in ["--floor", f"--spawn={BINARY}"]:
        status, report = run(tmp_path, server, f"--corpus={corpus}", *DANMU)
        assert (status, report["deliveries_per_second"]) == (0, 400)
