"""RS256 and ES256 tokens, checked against a key file or a key server."""

import base64
import hmac
import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt import get_algorithm_by_name
from support import Closed, eventually, in_parallel, pb, token
from support.mock import MockServer

WELCOME = "welcome"
INVALID = pb.CLOSE_CODE_UNAUTHENTICATED


class Key:
    def __init__(self, algorithm, kid=None):
        self.algorithm, self.kid = algorithm, kid
        if algorithm == "RS256":
            self.private = rsa.generate_private_key(65537, 2048)
        else:
            self.private = ec.generate_private_key(ec.SECP256R1())
        public = self.private.public_key()
        self.pem = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        self.jwk = {**get_algorithm_by_name(algorithm).to_jwk(public, as_dict=True), "kid": kid}

    def token(self, **claims):
        return token("ann", key=self.private, algorithm=self.algorithm, kid=self.kid, **claims)

    def confused_token(self):
        """HS256, with the public key as the secret. No library will sign one."""

        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        parts = [{"alg": "HS256", "kid": self.kid}, {"sub": "ann", "exp": int(time.time()) + 60}]
        signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + encode(hmac.digest(self.pem, signed, "sha256"))).decode()


def greeting(node, presented):
    """`WELCOME`, or the close code."""
    client = node.connect()
    try:
        client.hello(presented)
    except Closed as closed:
        return closed.code
    finally:
        client.close()
    return WELCOME


@pytest.fixture
def key_server():
    with MockServer(lambda _: (200, {"keys": server.keys})) as server:
        server.keys = []
        yield server


@pytest.mark.parametrize(("algorithm", "other"), [("RS256", "ES256"), ("ES256", "RS256")])
def test_a_key_file_admits_the_tokens_of_that_key_only(deploy, tmp_path, algorithm, other):
    key, file = Key(algorithm), tmp_path / "public.pem"
    file.write_bytes(key.pem)
    node = deploy(jwt_public_key=file, jwt_secret=None).a

    assert greeting(node, key.token()) == WELCOME
    assert greeting(node, key.token(ttl=-1)) == pb.CLOSE_CODE_TOKEN_EXPIRED
    assert greeting(node, Key(algorithm).token()) == INVALID
    assert greeting(node, Key(other).token()) == INVALID
    assert greeting(node, key.confused_token()) == INVALID
    assert greeting(node, token("ann")) == INVALID
    assert greeting(node, token("ann", key=None, algorithm="none")) == INVALID


def test_a_key_servers_keys_are_cached_and_work_beside_a_secret(deploy, key_server):
    keys = [Key("RS256", "r"), Key("ES256", "e")]
    key_server.keys = [{"kty": "of-the-future", "kid": "f"}, *(key.jwk for key in keys)]
    nodes = deploy(jwks_url=key_server.url)

    for node in (nodes.a, nodes.b) * 5:
        assert [greeting(node, key.token()) for key in keys] == [WELCOME] * 2
    assert len(key_server.requests) <= 2 * len(nodes.gateways)

    assert greeting(nodes.a, token("ann")) == WELCOME
    assert greeting(nodes.a, keys[0].confused_token()) == INVALID
    assert greeting(nodes.a, Key("ES256", "e").token()) == INVALID

    asked, started = len(key_server.requests), time.monotonic()
    strangers = [Key("ES256", str(number)).token() for number in range(16)]
    assert in_parallel(lambda each: greeting(nodes.a, each), strangers) == [INVALID] * 16
    assert len(key_server.requests) - asked <= 2 + time.monotonic() - started


def test_a_rotated_key_is_fetched_on_first_sight_and_the_old_one_dropped(deploy, key_server, room):
    old, new = Key("ES256", "old"), Key("ES256", "new")
    key_server.keys = [old.jwk]
    nodes = deploy(jwks_url=key_server.url, jwt_secret=None)
    assert [greeting(node, old.token()) for node in (nodes.a, nodes.b)] == [WELCOME] * 2

    key_server.keys = [new.jwk]

    # A request sent right behind the hello waits for the keys with it.
    client = nodes.b.connect()
    client.send(hello={"token": new.token()})
    assert client.join(room).room == room
    assert greeting(nodes.b, old.token()) == INVALID


def test_known_keys_hold_while_the_key_server_is_down(deploy, key_server):
    known, unknown = Key("ES256", "known"), Key("ES256", "unknown")
    key_server.keys = [known.jwk]
    node = deploy(jwks_url=key_server.url, jwt_secret=None).a
    assert greeting(node, known.token()) == WELCOME

    key_server.answer = lambda _: (200, b"<html>Maintenance</html>")
    assert greeting(node, unknown.token()) == pb.CLOSE_CODE_KEYS_UNAVAILABLE
    assert greeting(node, known.token()) == WELCOME

    key_server.stop()
    assert greeting(node, unknown.token()) == pb.CLOSE_CODE_KEYS_UNAVAILABLE
    assert greeting(node, known.token()) == WELCOME


def test_a_node_starts_without_its_key_server_and_recovers(deploy, key_server):
    key = Key("ES256", "k")
    key_server.answer = lambda _: (503, {})
    node = deploy(jwks_url=key_server.url, jwt_secret=None).a
    assert greeting(node, key.token()) == pb.CLOSE_CODE_KEYS_UNAVAILABLE

    key_server.answer = lambda _: (200, {"keys": [key.jwk]})

    eventually(lambda: greeting(node, key.token()), WELCOME)
