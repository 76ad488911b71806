import os
import socket
import subprocess

import psutil
import pytest

from tests.deploy.builds import ROOT
from tests.support.stack import eventually

PORT = 4566


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@pytest.fixture
def ministack(tmp_path, monkeypatch):
    """An AWS stand-in, which every AWS client in this process and its children then uses."""
    interfaces = {name for name, state in psutil.net_if_stats().items() if state.isup}
    assert interfaces == {"lo"}, "ministack runs any code that it is sent. Use `make test-deploy`."
    url = f"http://127.0.0.1:{PORT}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker")
    monkeypatch.setenv("SAM_CLI_POLL_DELAY", "0.5")
    settings = {
        "BIND_HOST": "127.0.0.1",
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "TMPDIR": str(tmp_path),
    }
    with (
        (tmp_path / "ministack.log").open("w") as log,
        subprocess.Popen(
            [ROOT / ".venv-ministack/bin/ministack"],
            cwd=tmp_path,
            env=os.environ | settings,
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            eventually(is_listening)
            yield url
        finally:
            functions = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            process.wait()
            for function in psutil.wait_procs(functions, timeout=5)[1]:
                function.kill()
