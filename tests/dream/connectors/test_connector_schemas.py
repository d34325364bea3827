"""What servers may list and answer, from a server that is written against the protocol itself."""

import json
import sys

import pytest
from model_server import PROVIDERS, ModelServer, call
from probing import Probing

from brain.errors import FormatError
from dream.connectors.server import flatten_schema
from sandbox.agent.budget import Budget, Limits
from sandbox.agent.loop import Agent
from sandbox.clients import connect

# It lists the tools in its argument, and answers a call with the call's own `result`.
SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    params, reply = request.get("params", {}), {"error": {"code": -32601, "message": "unknown"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
        reply = {"result": {"protocolVersion": params["protocolVersion"], **about}}
    elif request["method"] == "tools/list":
        tools = [{"name": name, "inputSchema": schema} for name, schema in json.loads(sys.argv[1]).items()]
        reply = {"result": {"tools": tools}}
    elif request["method"] == "tools/call":
        reply = {"result": params["arguments"]["result"]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
EITHER = {
    "type": "object",
    "oneOf": [
        {"properties": {"by": {"const": "id"}, "id": NUMBER}, "required": ["by", "id"]},
        {
            "properties": {
                "by": {"const": "name"},
                "name": TEXT,
                "page": {"$ref": "#/oneOf/0/properties/id"},
            },
            "required": ["by", "name"],
        },
    ],
}


def probing(memory, tmp_path, **schemas):
    table = {"command": [sys.executable, "-c", SERVER, json.dumps(schemas)], "tools": list(schemas)}
    return Probing(memory, tmp_path / "run", desk=table).open()


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_schema_fails_the_models_requests(memory, tmp_path, provider):
    broken = {"type": "object", "properties": {"id": {"type": "int"}}}
    script = [call("probe_desk_find", result={"content": [text("Ines")]}), "Done."]
    with probing(memory, tmp_path, find=EITHER, broken=broken) as probes, ModelServer(script) as server:
        tools = probes.tools()
        model = connect(provider, "scripted", server.url_for(provider), server.key)
        assert Agent(model, "", tools, Budget(Limits())).run("Go") == "Done."
    assert "> Ines" in server.requests[-1].last_text
    assert (tools[1].name, tools[1].schema["properties"]) == ("probe_desk_broken", {})
    assert tools[1].description.startswith("Unavailable. Its input schema is invalid")


def test_alternatives_become_one_object_that_describes_them():
    assert flatten_schema(EITHER) == {
        "type": "object",
        "properties": {
            "by": {"anyOf": [{"const": "id"}, {"const": "name"}]},
            "id": NUMBER,
            "name": TEXT,
            "page": NUMBER,
        },
        "required": ["by"],
        "description": 'Give one of these sets of arguments: by="id", id; by="name", name, [page].',
    }


def test_parts_and_references_are_merged():
    node = {"properties": {"$id": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    schema = {
        "$defs": {
            "node": node,
            "base": {"properties": {"tree": {"$ref": "#/$defs/node"}}, "required": ["tree"]},
        },
        "allOf": [
            {"$ref": "#/$defs/base"},
            {"properties": {"anyOf": {"type": "array"}}, "required": ["anyOf"]},
        ],
        "not": {"required": ["other"]},
    }
    assert flatten_schema(schema) == {
        "type": "object",
        "properties": {
            "tree": {"properties": {"$id": TEXT, "children": {"type": "array", "items": {}}}},
            "anyOf": {"type": "array", "items": {}},
        },
        "required": ["tree", "anyOf"],
    }


DOUBLING = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": TEXT}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "cannot be read"),
        ({"properties": {"filter[name]": TEXT}}, "argument named"),
        ({"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": DOUBLING}, "parts"),
    ],
)
def test_a_schema_that_cannot_be_adapted_says_why(schema, cause):
    with pytest.raises(FormatError, match=cause):
        flatten_schema(schema)


def test_structured_content_links_and_resources_are_kept_once(memory, tmp_path):
    data = {"owner": "Ines"}
    link = {"type": "resource_link", "name": "Plan", "uri": "desk://plans/7", "description": "For March."}
    resource = {"type": "resource", "resource": {"uri": "desk://notes/2", "text": "Moved to Oslo."}}
    with probing(memory, tmp_path, find={"type": "object"}) as probes:

        def reply(*content):
            result = {"content": content, "structuredContent": data}
            return probes.tool("probe_desk_find").run({"result": result}).partition("## t")[2]

        full, repeated = reply(text("One ticket."), link, resource), reply(text(json.dumps(data)))
    for words in (
        "One ticket.",
        "Plan (desk://plans/7): For March.",
        "desk://notes/2\n> Moved to Oslo.",
        '"owner": "Ines"',
    ):
        assert words in full
    assert repeated.count("Ines") == 1
