"""An HTTPS server on loopback that simulates network latency for requests and for new connections."""

import socket
import ssl
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from io import BufferedIOBase, BytesIO
from ipaddress import ip_address
from pathlib import Path
from threading import Thread

import botocore
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

HOST = "127.0.0.1"
HANDSHAKE_ROUND_TRIPS = 2
"""One for TCP, and one for TLS 1.3."""
ROUND_TRIP_SHARE = 0.2
"""The fraction of a call's latency that is assumed to be the network round trip: 1 ms of 5 ms."""

REMOTE_REGION, REMOTE_ROUND_TRIP_SECONDS = "us-west-2", 0.07
"""A request that is signed for this region takes a round trip across a continent."""

type RequestHandler = Callable[[str, str, dict[str, str], bytes], tuple[int, bytes]]
"""Takes the method, path, headers and body, and returns the status and body."""


class Server:
    def __init__(self, handle_request: RequestHandler, directory: Path) -> None:
        self.delay_seconds = 0.0
        self._handle_request = handle_request
        certificate, key = _generate_certificate()
        # Loading the default CA certificates is part of a client's start-up, so the bundle includes them.
        self.ca_bundle_path = directory / "ca-bundle.pem"
        self.ca_bundle_path.write_bytes(
            Path(botocore.__file__).with_name("cacert.pem").read_bytes() + certificate
        )
        (directory / "server.pem").write_bytes(certificate + key)
        self._tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls_context.load_cert_chain(directory / "server.pem")
        self._listener = socket.create_server((HOST, 0), backlog=256)
        self.url = f"https://{HOST}:{self._listener.getsockname()[1]}"
        Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self) -> None:
        while True:
            Thread(target=self._serve_connection, args=self._listener.accept()[:1], daemon=True).start()

    def _serve_connection(self, tcp_socket: socket.socket) -> None:
        tcp_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        time.sleep(HANDSHAKE_ROUND_TRIPS * ROUND_TRIP_SHARE * self.delay_seconds)
        with suppress(OSError), self._tls_context.wrap_socket(tcp_socket, server_side=True) as connection:
            stream = connection.makefile("rb")
            while request_line := stream.readline():
                respond_at = time.monotonic() + self.delay_seconds  # includes the processing time
                method, path, _ = request_line.decode().split()
                headers = _read_headers(stream)
                if f"/{REMOTE_REGION}/" in headers.get("authorization", ""):
                    respond_at += REMOTE_ROUND_TRIP_SECONDS
                if "expect" in headers:
                    connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
                response = _build_response(
                    *self._handle_request(method, path, headers, _read_body(stream, headers))
                )
                time.sleep(max(respond_at - time.monotonic(), 0))
                connection.sendall(response)


def _read_headers(stream: BufferedIOBase) -> dict[str, str]:
    lines = (line.decode().partition(":") for line in iter(lambda: stream.readline().strip(), b""))
    return {name.lower(): value.strip() for name, _, value in lines}


def _read_body(stream: BufferedIOBase, headers: dict[str, str]) -> bytes:
    if "transfer-encoding" not in headers:
        return stream.read(int(headers.get("content-length", 0)))
    return _read_chunks(BytesIO(_read_chunks(stream)))  # S3's aws-chunked encoding is nested in HTTP's


def _read_chunks(stream: BufferedIOBase) -> bytes:
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size))
        stream.readline()
    _read_headers(stream)
    return b"".join(chunks)


def _build_response(status: int, body: bytes) -> bytes:
    """Include the headers that DynamoDB sends, because parsing them is part of the client's CPU time."""
    head = (
        f"HTTP/1.1 {status} -\r\nServer: Server\r\nDate: {formatdate(usegmt=True)}\r\n"
        f"Content-Type: application/x-amz-json-1.0\r\nContent-Length: {len(body)}\r\n"
        f"Connection: keep-alive\r\nx-amzn-RequestId: {uuid.uuid4()}\r\n"
        f"x-amz-crc32: {zlib.crc32(body)}\r\n\r\n"
    )
    return head.encode() + body


def _generate_certificate() -> tuple[bytes, bytes]:
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    # Unique, because a client that trusts two servers finds each one's certificate by its name.
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"fake-aws-{uuid.uuid4().hex}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private_key_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private_key_pem
