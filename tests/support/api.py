"""The backend's HTTP API."""

import http.client
import json
from contextlib import closing
from urllib.parse import quote, urlencode

from .outcomes import PATIENCE, Refused


def refusal_of(status, headers, body):
    """Reads an error, and so holds every refusal in the suite to the one shape."""
    assert headers["Content-Type"].startswith("application/json"), (status, body)
    document = json.loads(body)
    assert set(document) == {"error"}
    assert {"code", "message"} <= set(document["error"]) <= {"code", "message", "retry_after_ms"}
    return Refused(**document["error"], status=status, headers=headers)


class Api:
    """Each `{}` in a path takes one of the ids after it. A status of 400 or more is `Refused`."""

    port: int
    api_key: str
    tls = None

    def http(self):
        if self.tls:
            return http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE, context=self.tls
            )
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def fetch(self, method, path, body=None, headers=None):
        """Returns the status, headers and body, whatever they are. It adds no API key."""
        with closing(self.http()) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def call(self, method, path, *ids, body=None, request_id=None, headers=None, **query):
        path = path.format(*(quote(name, safe="") for name in ids))
        query = {name: value for name, value in query.items() if value is not None}
        sent = {"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"}
        if request_id:
            sent["Idempotency-Key"] = request_id
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, ensure_ascii=False).encode()
        target = f"{path}?{urlencode(query)}" if query else path
        status, got, answer = self.fetch(method, target, body, {**sent, **(headers or {})})
        if status >= 400:
            raise refusal_of(status, got, answer)
        return json.loads(answer) if got.get_content_type() == "application/json" else answer

    def get(self, path, *ids, **options):
        return self.call("GET", path, *ids, **options)

    def post(self, path, *ids, **options):
        return self.call("POST", path, *ids, **options)

    def put(self, path, *ids, **options):
        return self.call("PUT", path, *ids, **options)

    def delete(self, path, *ids, **options):
        return self.call("DELETE", path, *ids, **options)

    def pages(self, field, path, *ids, **query):
        """Follows `next` to the end, and returns each page's `field`."""
        pages = [self.get(path, *ids, **query)]
        while pages[-1]["next"]:
            assert len(pages) < 1000, "the pages do not end"
            pages.append(self.get(path, *ids, **query, after=pages[-1]["next"]))
        return [page[field] for page in pages]

    def say(self, room, text, user="backend", request_id=None, **fields):
        """Returns the danmu's position."""
        body = {"user": user, "text": text, **fields}
        return self.post("/v1/rooms/{}/danmu", room, body=body, request_id=request_id)["position"]

    def send_event(self, room, kind, data=None, request_id=None):
        body = {"type": kind} if data is None else {"type": kind, "data": data}
        return self.post("/v1/rooms/{}/events", room, body=body, request_id=request_id)["position"]

    def tap(self, room, count, request_id=None):
        self.post("/v1/rooms/{}/taps", room, body={"count": count}, request_id=request_id)

    def room(self, room):
        return self.get("/v1/rooms/{}", room)

    def like(self, post, user, on=True, request_id=None):
        method = "PUT" if on else "DELETE"
        self.call(method, "/v1/posts/{}/likes/{}", post, user, request_id=request_id)

    def has_liked(self, post, user):
        return self.get("/v1/posts/{}/likes/{}", post, user)["on"]

    def counts(self, post):
        return self.get("/v1/posts/{}/counts", post)

    def likes(self, post):
        return self.counts(post)["likes"]

    def moderate(self, room, action, **fields):
        """With `room` None, in every room."""
        path = ("/v1/rooms/{}/moderation", room) if room else ("/v1/moderation",)
        self.post(*path, body={"action": action, **fields})

    def metric(self, series):
        """The value of a series, labels included, or 0 if it has yet to appear."""
        lines = (line.rpartition(" ") for line in self.get("/metrics").decode().splitlines())
        return sum(float(value) for name, _, value in lines if name == series)
