"""The text of each page of some PDFs.

A PDF comes from a stranger, and a few kilobytes can unpack to gigabytes. So a child process reads
them, with hard limits on its time and memory. This module is also that process's program.
"""

import os
import subprocess
import sys
from io import BytesIO

import msgspec

_MAX_CPU_S = 3
_MAX_WAIT_S = 25  # a small Lambda function has a seventh of a CPU
_MAX_MEMORY_BYTES = 64 * 2**20
_MAX_TEXT_BYTES = 4 * 2**20


def read_pages(pdfs: list[bytes]) -> list[str] | None:
    """None if any of the files is damaged, locked, or too much work to read. Blocks."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=msgspec.msgpack.encode(pdfs),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # its warnings quote the file
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            timeout=_MAX_WAIT_S,
            check=True,
        )
    except (subprocess.SubprocessError, OSError):
        return None
    return msgspec.json.decode(child.stdout, type=list[str])


def _main() -> None:
    # pypdf would load these optional libraries if they are installed, and they take much of the memory.
    sys.modules |= dict.fromkeys(("cryptography", "PIL"))  # type: ignore[arg-type]
    from pypdf import PdfReader

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_S, _MAX_CPU_S))
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    pdfs = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=list[bytes])
    pages = (page.extract_text() for pdf in pdfs for page in PdfReader(BytesIO(pdf)).pages)
    encoded = msgspec.json.encode([text.encode(errors="replace").decode() for text in pages])
    if len(encoded) > _MAX_TEXT_BYTES:
        sys.exit("Too much text.")
    sys.stdout.buffer.write(encoded)


if __name__ == "__main__":
    _main()
