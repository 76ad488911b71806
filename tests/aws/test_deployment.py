"""Provider secrets as a function reads them from Parameter Store."""

import boto3
import pytest
from botocore.stub import Stubber

from shared import parameter_store
from shared.deployment import Deployment


@pytest.fixture
def ssm(monkeypatch):
    client = boto3.client("ssm")
    monkeypatch.setattr(boto3.session.Session, "client", lambda *_, **__: client)
    with Stubber(client) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


@pytest.fixture
def secrets(monkeypatch):
    monkeypatch.setenv("TOKENS_TABLE", "unused")
    monkeypatch.setenv("TOKENS_SECRETS_PATH", "/tokens/a-stack/secrets")
    monkeypatch.setenv("ACME_KEY", "from the environment")
    return Deployment.from_environment().secrets


def has(ssm, value, name="ACME_KEY"):
    asked = {"Name": f"/tokens/a-stack/secrets/{name}", "WithDecryption": True}
    ssm.add_response("get_parameter", {"Parameter": {"Value": value}}, asked)


def test_a_secret_is_decrypted_once_and_then_cached(secrets, ssm):
    has(ssm, "sk-1")

    assert [secrets("ACME_KEY"), secrets("ACME_KEY")] == ["sk-1", "sk-1"]


def test_a_missing_secret_is_not_asked_for_by_every_request(secrets, ssm, monkeypatch):
    monkeypatch.setattr(parameter_store, "MISSING_TTL_S", 3600)
    ssm.add_client_error("get_parameter", "ParameterNotFound")
    has(ssm, "sk-1", "OTHER_KEY")

    assert [secrets("ACME_KEY"), secrets("ACME_KEY"), secrets("OTHER_KEY")] == [None, None, "sk-1"]


def test_a_first_read_that_is_throttled_is_tried_again_at_once(secrets, ssm):
    ssm.add_client_error("get_parameter", "ThrottlingException")
    has(ssm, "sk-1")

    assert [secrets("ACME_KEY"), secrets("ACME_KEY")] == [None, "sk-1"]


def test_a_secret_outlasts_a_throttled_read_but_not_its_deletion(secrets, ssm, monkeypatch):
    monkeypatch.setattr(parameter_store, "SECRET_TTL_S", 0)
    monkeypatch.setattr(parameter_store, "MISSING_TTL_S", 0)
    has(ssm, "sk-1")
    for code in ("ThrottlingException", "ParameterNotFound", "ThrottlingException"):
        ssm.add_client_error("get_parameter", code)
    has(ssm, "sk-2")

    assert [secrets("ACME_KEY") for _ in range(5)] == ["sk-1", "sk-1", None, None, "sk-2"]
