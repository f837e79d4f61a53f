"""Proxies and certificates, on both transports."""

import asyncio
import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.gateway import complete, failure
from tests.support.model_server import ModelServer, unused_url

pytestmark = pytest.mark.usefixtures("transport")


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def private_server(tmp_path):
    """A server whose certificate, in server.pem, is signed by nobody else."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with ModelServer(tls) as server:
        yield server


async def test_requests_go_through_the_proxy(model_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", model_server.url.removesuffix("/v1"))
    assert (await complete(base_url=(url := unused_url()))).text == "hello"
    assert model_server.requests[0].path == f"{url}/chat/completions"


async def test_no_proxy_goes_round_it(model_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", unused_url().removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    assert (await complete()).text == "hello"


async def test_an_unknown_certificate_fails_at_once_with_the_remedy(private_server):
    error = await failure(model="openai/m", base_url=private_server.url)
    assert error.fault == "request" and "SSL_CERT_FILE" in str(error)
    assert not private_server.requests


async def test_ssl_cert_file_is_trusted(private_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    assert (await complete(model="openai/m", base_url=private_server.url)).text == "hello"


async def test_a_local_model_on_this_machine_is_never_asked_through_a_proxy(model_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", unused_url().removesuffix("/v1"))
    assert (await complete(model="openai/local")).text == "hello"


async def test_a_socks_proxy_is_spoken_to_in_socks_or_refused_by_name(model_server, monkeypatch, transport):
    greetings = []

    async def refuse(reader, writer):
        greetings.append(await reader.read(1))
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        error = await failure()
    assert "proxy" in str(error) and greetings == ([b"\x05"] if transport == "direct" else [])
