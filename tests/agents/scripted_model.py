"""A model server that asks for one shell command after another."""

import json

from tests.model.server import completion


def commands(*lines, tool="shell"):
    def script(request):
        done = sum(message["role"] == "assistant" for message in request.body["messages"])
        arguments = json.dumps({"command": lines[min(done, len(lines) - 1)]})
        function = {"name": tool, "arguments": arguments}
        call = {"id": f"call-{done}", "type": "function", "function": function}
        return completion("Next step.", "tool_calls", tool_calls=[call])

    return script


def configured(server, key="sk-test-0123456789"):
    return {"FORGE_MODEL": "scripted", "FORGE_MODEL_URL": server.url, "FORGE_MODEL_KEY": key}
