"""The real Phoenix server, on loopback at PHOENIX_PORT, with its data in the home folder. Serves until stopped."""

import os
import sys

import harness  # Stops it from calling home.
import grpc

os.environ.update(
    PHOENIX_AGENTS_DISABLE_BASH="true",
    PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
    PHOENIX_ALLOWED_SANDBOX_PROVIDERS="NONE",
    PHOENIX_DISABLE_AGENT_ASSISTANT="true",
    PHOENIX_ENABLE_MCP_SERVER="false",
    PHOENIX_HOST="127.0.0.1",
    PHOENIX_TELEMETRY_ENABLED="false",
)


def on_loopback(*args, create=grpc.aio.server, **options):
    """Phoenix opens its gRPC port on all interfaces, whatever PHOENIX_HOST says. This gives it a free one here."""
    server = create(*args, **options)
    add_port = server.add_insecure_port
    server.add_insecure_port = lambda _address: add_port("127.0.0.1:0")
    return server


grpc.aio.server = on_loopback

from phoenix.server.main import main

sys.argv[1:] = ["serve"]
main()
