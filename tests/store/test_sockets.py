import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from shared.store import sockets
from shared.store.sockets import SocketPool


class Echo(BaseHTTPRequestHandler):
    """Answers with the request's body. Some bodies also say how to answer."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.ports.append(self.client_address[1])
        if body == b"answer late":
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self.server.may_answer.wait()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))
        self.close_connection = body == b"then hang up"


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Echo)
        self.ports, self.may_answer, self.hung_up = [], threading.Event(), threading.Event()

    def close_request(self, request):
        super().close_request(request)
        self.hung_up.set()


@contextmanager
def serving(certificate=None):
    with Server() as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def certificate(tmp_path):
    """For `localhost`, with its key in the same file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    return str(path)


@pytest.fixture(params=["http", "https"])
def connected(request, certificate):
    with serving(certificate if request.param == "https" else None) as server:
        yield server, SocketPool(f"{request.param}://localhost:{server.server_port}", certificate)


def echoed(pool, body):
    return b"".join(pool.post({"host": pool.host}, body).parts)


def test_calls_of_any_size_share_one_connection(connected):
    server, pool = connected
    bodies = [b"small", b"large" * 300_000, b""]

    assert [echoed(pool, body) for body in bodies] == bodies
    assert len(set(server.ports)) == 1


def test_a_connection_that_the_server_closed_is_not_used_again(connected):
    server, pool = connected
    echoed(pool, b"then hang up")
    server.hung_up.wait()

    assert echoed(pool, b"next") == b"next"


def test_a_late_answer_is_never_taken_for_the_next_calls(connected, monkeypatch):
    server, pool = connected
    with monkeypatch.context() as hurried:
        hurried.setattr(sockets, "_SILENCE_S", 0.05)
        with pytest.raises(TimeoutError):
            echoed(pool, b"answer late")
    server.may_answer.set()

    assert echoed(pool, b"next") == b"next"


@pytest.mark.parametrize(("host", "is_trusted"), [("127.0.0.1", True), ("localhost", False)])
def test_nothing_is_sent_without_a_trusted_certificate_for_the_host(certificate, host, is_trusted):
    with serving(certificate) as server:
        pool = SocketPool(f"https://{host}:{server.server_port}", certificate if is_trusted else None)
        with pytest.raises(ssl.SSLCertVerificationError):
            echoed(pool, b"secret")

    assert server.ports == []
