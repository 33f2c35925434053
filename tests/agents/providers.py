"""Scripted servers that speak each provider's own API, and ask for one command after another.

In place of a command, a tool's name and its input ask for that tool.
"""

import json

from tests.agents.scripted_model import commands
from tests.model.server import Response

# Of every reply. The input includes what was cached.
INPUT, CACHED, OUTPUT = 100, 40, 7


def _stream(events, named=True):
    body = "".join(
        (f"event: {it['type']}\n" if named else "") + f"data: {json.dumps(it)}\n\n" for it in events
    )
    return Response(body, headers={"Content-Type": "text/event-stream"})


def _call(line, shell, key, **more):
    return (shell, {key: line, **more}) if isinstance(line, str) else line


def anthropic(*lines):
    def script(request):
        if not request.path.startswith("/v1/messages") or "count_tokens" in request.path:
            return Response({}, 404)
        done = json.dumps(request.body["messages"]).count('"tool_result"')
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if acts := done < len(lines) and request.body.get("tools"):
            name, arguments = _call(lines[done], "Bash", "command")
            block = {"type": "tool_use", "id": f"toolu_{done}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED}
        message = {"id": f"msg_{done}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.body["model"], "usage": usage | {"output_tokens": 1}}
        end = {"stop_reason": "tool_use" if acts else "end_turn"}
        return _stream(
            [
                {"type": "message_start", "message": message},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}},
                {"type": "message_stop"},
            ]
        )

    return script


def openai_responses(*lines):
    def script(request):
        if not request.body:
            # It asks for a WebSocket first, and this is the answer that means "use HTTP".
            return Response({}, 426 if "upgrade" in request.headers else 404)
        done = sum(it.get("type", "").endswith("call_output") for it in request.body["input"])
        text = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "id": "msg", "content": text}
        if done < len(lines):
            name, given = _call(lines[done], "exec_command", "cmd", yield_time_ms=30000)
            item = {"type": "function_call", "arguments": json.dumps(given)}
            if name == "apply_patch":
                item = {"type": "custom_tool_call", "input": given}
            item |= {"call_id": f"call_{done}", "name": name}
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        return _stream(
            [
                {"type": "response.created", "response": {"id": f"resp_{done}"}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": f"resp_{done}", "usage": usage}},
            ]
        )

    return script


def gemini(*lines):
    def script(request):
        done = json.dumps(request.body["contents"]).count('"functionResponse"')
        part = {"text": "Done."}
        if done < len(lines):
            name, args = _call(lines[done], "run_shell_command", "command")
            part = {"functionCall": {"name": name, "args": args}, "thoughtSignature": "c2ln"}
        usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED}
        usage |= {"candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        reply = {"candidates": [candidate], "usageMetadata": usage}
        return _stream([reply], named=False) if "stream" in request.path else Response(reply)

    return script


def openai_chat(*lines):
    def script(request):
        reply = commands(*lines, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", tool="bash")(request)
        reply.body["usage"] = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT}
        reply.body["usage"]["prompt_tokens_details"] = {"cached_tokens": CACHED}
        return reply

    return script
