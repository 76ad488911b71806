"""`tokens dev` as a real process."""

import shlex
import signal
import socket
import subprocess

import pytest

from tests.dev.support import call, catalog_file, chat
from tests.support.answers import accepted, events, refusal
from tests.support.catalog import model
from tests.support.dev import ROOT, dev_command, running_dev
from tests.support.stack import http_client
from tokens_cli.dev.folder import find_running
from tokens_cli.failure import Failure


def refused_start(tmp_path, *options):
    ended = subprocess.run(
        dev_command(tmp_path / "data", *options), cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode != 0
    assert "Traceback" not in ended.stderr
    return ended.stderr


@pytest.mark.parametrize("options", [(), ("--stage", "live")])
def test_all_that_it_prints_works(tmp_path, options):
    with running_dev(tmp_path, *options) as dev, http_client(dev.url) as client:
        assert dev.url.endswith("/live") == bool(options)
        curl = shlex.split(dev.output.wait_for("curl .*")[0])
        headers = dict(curl[at + 1].split(": ") for at, word in enumerate(curl) if word == "-H")
        *chunks, done = events(accepted(client.post(curl[2], headers=headers, content=curl[-1])).text)
        assert (done, len(chunks) > 3) == ("[DONE]", True)
        assert call(dev, f"/admin/accounts/{dev.account_id}/audit", dev.admin_key).json()["requests"] == 1
        accepted(client.get(dev.sign_in_url))
        assert find_running(dev.folder) == (dev.url, dev.admin_key)
    assert dev.process.returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_accounts_keys_and_the_ledger_survive_a_restart(tmp_path, stop):
    with running_dev(tmp_path) as first:
        request_id = accepted(chat(first)).headers["x-tokens-request-id"]
        wallet = call(first, "/v1/tokens/usage").json()["wallet"]
        first.process.send_signal(stop)
        first.process.wait()
    saved = b"".join(path.read_bytes() for path in first.folder.iterdir())
    assert not [secret for secret in (first.key, first.admin_key) if secret.encode() in saved]
    with pytest.raises(Failure, match="No `tokens dev` is running"):
        find_running(first.folder)

    with running_dev(tmp_path, env={"TOKENS_ADMIN_KEY": "chosen"}) as second:
        assert call(second, "/v1/tokens/usage").json()["wallet"] == wallet
        accepted(call(second, f"/admin/requests/{request_id}", "chosen"))
        accepted(chat(second, key=first.key))
        assert call(second, "/admin/accounts", first.admin_key).status_code == 401


@pytest.mark.parametrize(("stop", "charged"), [(signal.SIGTERM, True), (signal.SIGKILL, False)])
def test_stopping_it_in_mid_stream_leaves_no_hold(tmp_path, stop, charged):
    body = {"model": "demo/chat", "stream": True, "messages": [{"role": "user", "content": "Count to 5000"}]}
    with (
        running_dev(tmp_path) as first,
        http_client(first.url, first.key) as client,
        client.stream("POST", "/v1/chat/completions", json=body) as response,
    ):
        lines = response.iter_lines()
        assert any('"2 "' in line for line in lines)
        first.process.send_signal(stop)
        first.process.wait()
    with running_dev(tmp_path) as second:
        wallet = call(second, "/v1/tokens/usage").json()["wallet"]
    assert (wallet["heldUsd"], wallet["balanceUsd"] < 10) == (0, charged)
    assert "Traceback" not in first.output.whole()


def test_a_catalog_replaces_the_demo_and_takes_secrets_from_the_environment(tmp_path, provider):
    path = catalog_file(tmp_path, provider)
    with running_dev(tmp_path, "--catalog", path, env={"MESSAGES_KEY": "sk-mine"}) as dev:
        accepted(chat(dev, "test/messages"))
        refusal(chat(dev, "demo/chat"), 404, "model_not_found")
    assert provider.last.headers["x-api-key"] == "sk-mine"
    assert "CHAT_KEY, which is not set" in dev.output.whole()
    assert '"model": "test/messages"' in dev.output.wait_for("curl .*")[0]
    assert "sk-mine" not in dev.output.whole()


def test_a_sigv4_provider_is_called_with_the_users_aws_credentials(tmp_path, provider):
    signed = {"base_url": provider.url, "speaks": ["chat"], "auth": "sigv4", "region": "us-east-1"}
    path = catalog_file(tmp_path, provider, providers={"aws": signed}, models={"test/aws": model("aws")})
    own = {"AWS_ACCESS_KEY_ID": "mine"}
    with running_dev(tmp_path, "--catalog", path, env=own) as dev:
        accepted(chat(dev, "test/aws"))
    assert provider.last.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=mine/")


def test_a_broken_aws_set_up_does_not_stop_it(tmp_path):
    with running_dev(tmp_path, env={"AWS_PROFILE": "absent"}) as dev:
        accepted(chat(dev))


def test_a_stand_in_takes_the_place_of_the_embedded_table(tmp_path, store, store_url):
    with running_dev(tmp_path, "--aws-endpoint", store_url) as dev:
        request_id = accepted(chat(dev)).headers["x-tokens-request-id"]
    assert request_id in [item["sk"]["S"] for item in store.items()]
    assert not (dev.folder / "table.sqlite").exists()


def test_a_second_process_on_one_folder_is_refused(tmp_path):
    with running_dev(tmp_path) as dev:
        assert f"Another `tokens dev` is using {dev.folder}" in refused_start(tmp_path)
        assert find_running(dev.folder) == (dev.url, dev.admin_key)


def test_a_busy_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in refused_start(tmp_path, "--port", port)


def test_a_mistake_in_the_catalog_is_named(tmp_path, provider):
    path = catalog_file(tmp_path, provider, models={"test/chat": {"price": {"input": "-1"}}})
    assert "price.input" in refused_start(tmp_path, "--catalog", path)


def test_a_damaged_data_file_is_left_as_it_is(tmp_path):
    path = tmp_path / "data" / "table.sqlite"
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 100)
    assert f"{path} cannot be read" in refused_start(tmp_path)
    assert path.read_bytes() == b"not a database" * 100


def test_a_stand_in_that_does_not_answer_is_named(tmp_path, provider):
    provider.close()
    assert f"No DynamoDB stand-in answers at {provider.url}" in refused_start(
        tmp_path, "--aws-endpoint", provider.url
    )
