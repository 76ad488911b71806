"""Real clients run commands and call their makers' servers, so they start only in a new network namespace."""

import fcntl
import socket
import struct

import pytest

_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_INTERFACE = struct.Struct("16sH22x")


def require_only_loopback(command):
    """Ends the run unless every interface is down, as in a new namespace. Then brings loopback up."""
    with socket.socket() as control:
        for _, name in socket.if_nameindex():
            _, flags = _INTERFACE.unpack(fcntl.ioctl(control, _GET_FLAGS, _INTERFACE.pack(name.encode(), 0)))
            if flags & _UP:
                pytest.exit(f"These tests need a network namespace of their own: run `{command}`.", 4)
        fcntl.ioctl(control, _SET_FLAGS, _INTERFACE.pack(b"lo", _UP))
