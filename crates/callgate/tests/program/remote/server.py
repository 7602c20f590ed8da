"""Servers made with the official SDK, on 127.0.0.1. Arguments: a kind, a port (0 for any) and a scratch folder.

It prints its URL once it listens, and appends each HTTP request's method and path to `requests` in the folder.
"""

import datetime
import ipaddress
import secrets
import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel, Field

kind, port, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
listener = socket.create_server(("127.0.0.1", port))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
origin = f"{'https' if kind == 'tls' else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
url = origin + ("/sse" if kind == "sse" else "/mcp")


def note(line):
    with (folder / "requests").open("a") as requests:
        print(line, file=requests)


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted = self.events[int(last_event_id) - 1][0]
        for number, (stream, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and stream == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


class Provider:
    """Consents at once. A refresh token is good for one use, and the file `expire` ends every access token."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        fields = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=2**40, **fields)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=origin)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        await anyio.sleep(0.2)
        return self.issue(refresh_token)

    async def load_access_token(self, token):
        if (folder / "expire").exists():
            (folder / "expire").unlink()
            self.access.clear()
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        fields = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **fields)
        self.refresh[refresh] = RefreshToken(token=refresh, **fields)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


def sign_in():
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=url,
        required_scopes=["notes"],
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    return {"auth": settings, "auth_server_provider": Provider()}


def certificate():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(draft.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(private)
    return {"ssl_certfile": folder / "cert.pem", "ssl_keyfile": folder / "key.pem"}


server = MCPServer("far", log_level="ERROR", **(sign_in() if kind == "oauth" else {}))


class Choice(BaseModel):
    colour: str


@server.tool()
def get_text(text: str = "ok", times: int = 1) -> str:
    """Returns the text."""
    return text * times


@server.tool()
def get_weather(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Returns the weather."""
    return f"sun in {region}"


@server.tool()
async def get_colour(ctx: Context) -> str:
    """Returns the user's colour."""
    return (await ctx.elicit("Which colour?", Choice)).data.colour


@server.tool()
async def get_later(ctx: Context) -> str:
    """Returns a word after closing its stream."""
    await ctx.close_sse_stream()
    await anyio.sleep(0.3)
    await ctx.session.send_resource_list_changed()
    return "later"


@server.tool()
async def get_nothing() -> str:
    """Returns when it is cancelled."""
    note("started")
    try:
        await anyio.sleep_forever()
    finally:
        note("cancelled")


if kind == "sse":
    app = server.sse_app()
elif kind == "resumable":
    app = server.streamable_http_app(event_store=Events(), retry_interval=50)
else:
    app = server.streamable_http_app(json_response=kind == "json")


async def noted(scope, receive, send):
    if scope["type"] == "http":
        note(f"{scope['method']} {scope['path']}{' resumed' * (b'last-event-id' in dict(scope['headers']))}")
    await app(scope, receive, send)


config = uvicorn.Config(noted, log_level="error", **(certificate() if kind == "tls" else {}))
print(url, flush=True)
uvicorn.Server(config).run([listener])
