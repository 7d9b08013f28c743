"""Stands in for the models' APIs: asks the agent to run each command of a script, then ends."""

import json

KEY = "sk-ant-made-up-key-for-the-mock-0123456789"
JSON = "application/json"


def stream(events):
    return (
        200,
        "text/event-stream",
        "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events),
    )


def plain_stream(chunks):
    return 200, "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in chunks)


def shell_input(command):
    return {"command": command, "description": "A step"}


def anthropic(script, request):
    """A step may also be another tool's name, and its input."""
    done = sum(
        block.get("type") == "tool_result"
        for message in request["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
    )
    shells = [tool["name"] for tool in request.get("tools", []) if tool["name"].lower() == "bash"]
    if shells and done < len(script):
        step = script[done]
        tool, given = (shells[0], shell_input(step)) if isinstance(step, str) else step
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "ALL-DONE"}
    message = {
        "id": f"msg_{done}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    return stream(
        [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "usage": {"output_tokens": 1},
                "delta": {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"},
            },
            {"type": "message_stop"},
        ]
    )


def openai(script, request):
    done = sum(item.get("type", "").endswith("_call_output") for item in request["input"])
    if done < len(script):
        item = {
            "type": "function_call",
            "call_id": f"call_{done}",
            "name": "exec_command",
            "arguments": json.dumps({"cmd": script[done]}),
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "ALL-DONE"}],
        }
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return stream(
        [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{done}", "usage": usage}},
        ]
    )


def chat(script, request):
    """OpenAI's older API, which Copilot and opencode's own service speak."""
    done = sum(message["role"] == "tool" for message in request["messages"])
    has_shell = any(tool["function"]["name"] == "bash" for tool in request.get("tools", []))
    delta, reason = {"role": "assistant", "content": "ALL-DONE"}, "stop"
    if has_shell and done < len(script):
        step = script[done]
        tool, given = ("bash", shell_input(step)) if isinstance(step, str) else step
        function = {"name": tool, "arguments": json.dumps(given)}
        call = {"index": 0, "id": f"call_{done}", "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    whole = {"id": f"chat_{done}", "created": 1, "model": request["model"]}
    whole["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    part = "delta" if request.get("stream") else "message"
    text = json.dumps({**whole, "choices": [{"index": 0, part: delta, "finish_reason": reason}]})
    return plain_stream([text, "[DONE]"]) if request.get("stream") else (200, JSON, text)


def google(script, request, streams):
    parts = [part for content in request["contents"] for part in content["parts"]]
    done = sum("functionResponse" in part for part in parts)
    part = {"text": "ALL-DONE"}
    if streams and done < len(script):
        part = {"functionCall": {"name": "run_shell_command", "args": shell_input(script[done])}}
    text = json.dumps(
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": 1,
                "candidatesTokenCount": 1,
                "totalTokenCount": 2,
            },
        }
    )
    return plain_stream([text]) if streams else (200, JSON, text)


COPILOT_MODEL = {
    "id": "gpt-5.4",
    "name": "GPT-5.4",
    "vendor": "OpenAI",
    "model_picker_enabled": True,
    "is_chat_default": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": "gpt-5.4",
        "limits": {"max_context_window_tokens": 128000, "max_prompt_tokens": 100000},
        "supports": {"tool_calls": True, "streaming": True},
    },
}
COPILOT_USER = {
    "login": "ada",
    "copilot_plan": "individual",
    "chat_enabled": True,
    "is_mcp_enabled": True,
    "endpoints": {"api": "https://api.githubcopilot.com"},
}


def github(seen):
    """What Copilot asks of api.github.com, as one of the internet's sites."""
    if seen.path in ("/user", "/copilot_internal/user"):
        return 200, {"Content-Type": JSON}, json.dumps(COPILOT_USER).encode()
    return 404, {"Content-Type": JSON}, b"{}"


def answer(script, method, path, body):
    route = method, path.partition("?")[0]
    if route == ("POST", "/v1/messages"):
        return anthropic(script, json.loads(body))
    if route == ("POST", "/v1/responses"):
        return openai(script, json.loads(body))
    if method == "POST" and route[1].endswith("/chat/completions"):
        return chat(script, json.loads(body))
    if method == "POST" and route[1].endswith("enerateContent"):
        return google(script, json.loads(body), ":stream" in path)
    if route[1].endswith("/hello"):
        return 200, JSON, "{}"
    if route == ("GET", "/models"):
        return 200, JSON, json.dumps({"data": [COPILOT_MODEL]})
    return 426 if route == ("GET", "/v1/responses") else 404, JSON, "{}"
