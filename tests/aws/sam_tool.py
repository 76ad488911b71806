"""Runs in the SAM CLI's own environment, to lend its translator and its API emulator to the tests.

python sam_tool.py translate TEMPLATE
python sam_tool.py serve TEMPLATE COMMAND...    each invocation runs COMMAND with the handler's name added
"""

import json
import subprocess
import sys
from pathlib import Path


def translate(path):
    from samtranslator.translator.transform import transform
    from samtranslator.yaml_helper import yaml_parse

    template = yaml_parse(Path(path).read_text())
    # Local paths become addresses in S3, as `sam deploy` makes them.
    uploaded = {
        "CodeUri": "s3://bucket/bundle.zip?versionId=1",
        "Location": "https://bucket.example/nested.yaml",
    }
    resources = [each.get("Properties", {}) for each in template["Resources"].values()]
    for properties in (template.get("Globals", {}).get("Function", {}), *resources):
        properties.update({name: uploaded[name] for name in properties.keys() & uploaded.keys()})
    print(json.dumps(transform(template, {}, _NoManagedPolicies())))


def serve(path, *command):
    from samcli.lib.providers.api_provider import ApiProvider
    from samcli.lib.providers.sam_function_provider import SamFunctionProvider
    from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
    from samcli.local.apigw.local_apigw_service import LocalApigwService
    from werkzeug.serving import make_server

    stacks, _ = SamLocalStackProvider.get_stacks(path)
    service = LocalApigwService(
        ApiProvider(stacks).api, _Runner(SamFunctionProvider(stacks), command), host="127.0.0.1"
    )
    service.create()
    server = make_server("127.0.0.1", 0, service._app, threaded=True)
    print(f"http://127.0.0.1:{server.port}", flush=True)
    server.serve_forever()


class _NoManagedPolicies:
    def load(self):
        return {}


class _Runner:
    """Stands in for the containers."""

    def __init__(self, functions, command):
        self._functions = functions
        self._command = command

    def is_debugging(self):
        return False

    def invoke(self, function, event, stdout, **_):
        handler = self._functions.get(function).handler
        stdout.write_str(subprocess.check_output([*self._command, handler], input=event, text=True))


if __name__ == "__main__":
    {"translate": translate, "serve": serve}[sys.argv[1]](*sys.argv[2:])
