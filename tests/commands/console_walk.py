"""Holds openapi.yaml to the console's routes, and calls each route with each role and with none.

console.bats runs it, and makes the users, rows and job that it names.
"""

import http.client
import json
import os
import re
from urllib.parse import urlsplit

import jsonschema
import yaml

ROLES = ["anyone", "reader", "steward", "admin"]
PASSWORD = os.environ["PASSWORD"]
V1 = "/api/v1"


class Caller:
    def __init__(self, role):
        self.role, self.headers = role, {}
        self.connection = http.client.HTTPConnection(urlsplit(os.environ["CONSOLE"]).netloc, timeout=60)
        self.log_in()

    def log_in(self):
        if self.role != "anyone":
            self.done("POST", f"{V1}/session", {"name": self.role, "password": PASSWORD})

    def call(self, method, path, body=None, headers=None):
        headers = {**self.headers, "Content-Type": "application/json", **(headers or {})}
        given = {name: value for name, value in headers.items() if value is not None}
        self.connection.request(method, path, body and json.dumps(body), given)
        reply = self.connection.getresponse()
        content, media_type = reply.read(), reply.getheader("Content-Type").split(";")[0]
        value = json.loads(content) if media_type == "application/json" else content
        if reply.getheader("Set-Cookie") and self.role != "anyone":
            cookie = reply.getheader("Set-Cookie").split(";")[0]
            self.headers = {"Cookie": cookie, "X-CSRF-Token": value["csrf_token"] or ""}
        return reply.status, media_type, value

    def done(self, *request):
        status, _, value = self.call(*request)
        assert status == 200, (request, value)
        return value


callers = [Caller(role) for role in ROLES]
admin = callers[-1]
spec = yaml.load(admin.done("GET", f"{V1}/openapi.yaml"), yaml.CSafeLoader)
resolver = jsonschema.RefResolver.from_schema(spec)


def resolved(part):
    return resolver.resolve(part["$ref"])[1] if "$ref" in part else part


def token_of(caller):
    return caller.done("POST", f"{V1}/tokens")["id"] if caller.role != "anyone" else "none"


# By route: the least role, its placeholders, its body, and the status that an admitted caller gets.
# They are in an order that works. A function gets the caller.
WALK = {
    "page": ("anyone",),
    "asset": ("anyone", ["style.css"]),
    "health": ("anyone",),
    "metrics": ("anyone",),
    "harvest": ("reader",),  # without --publish-as
    "index": ("anyone",),
    "openapi": ("anyone",),
    "session": ("anyone",),
    "add_token": ("reader", [], {"label": "walk"}),
    "revoke_token": ("reader", [token_of]),
    "search": ("reader",),
    "facets": ("reader",),
    "record": ("reader", ["coast/flood-claims"]),
    "weights": ("reader",),
    "save_weights": ("steward", [], admin.done("GET", f"{V1}/weights")),
    "problems": ("steward",),
    "tables": ("reader",),
    "list": ("reader", ["study/image"]),
    "range": ("reader", ["study", "image"]),
    "download": ("reader", ["study/image/tapping/README"]),
    "preview": ("reader", ["study/image/tapping/README"]),
    "slice": ("reader", ["study/image/brain.nii.gz"]),
    "sql": ("reader", [], {"sql": "SELECT key, 1.5, NULL FROM study"}),
    "cluster": ("reader",),
    "regions": ("reader",),
    "balance": ("admin", [], {"dry_run": True}, 200 if os.environ.get("CLUSTER") else 409),
    "jobs": ("reader",),
    "job": ("reader", [lambda caller: os.environ.get(f"JOB_OF_{caller.role}", "1")]),
    "job_log": ("reader", [lambda caller: os.environ.get(f"JOB_OF_{caller.role}", "1"), "1"]),
    "cancel_job": ("steward", [os.environ["JOB_OF_steward"]], None, 409),  # it has ended
    "flow": ("reader", ["study/flows/nightly.ini"]),
    "users": ("admin",),
    "add_user": ("admin", [], {"name": "guest", "unix_user": "nobody"}),
    "change_user": ("admin", ["guest"], {"role": "steward"}),
    "revoke_user_token": ("admin", ["reader", lambda _: token_of(callers[1])]),
    "remove_user": ("admin", ["guest"]),
    "audit": ("admin",),
    "change_password": ("reader", [], {"old": PASSWORD, "new": PASSWORD}),
    "log_out": ("reader",),
    "log_in": ("anyone", [], {"name": "reader", "password": PASSWORD}),
}

operations = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, methods in spec["paths"].items()
    for method, operation in methods.items()
}


def check_description():
    described = {}
    for name, (method, path, operation) in operations.items():
        parameters = [resolved(each) for each in operation.get("parameters", [])]
        named = {place: [each["name"] for each in parameters if each["in"] == place] for place in ("path", "query")}
        assert named["path"] == re.findall(r"{(\w+)}", path), name
        described[name] = dict(name=name, method=method, path=path, role=operation["x-role"], arguments=named["query"])
    served = {route["name"]: route for route in admin.done("GET", V1)["routes"]}
    for names in described.keys(), WALK.keys():
        assert names == served.keys(), names ^ served.keys()
    for name, route in served.items():
        assert route == described[name], (route, described[name])


def check_content(described, media_type, value):
    schema = resolved(described)["content"][media_type].get("schema", {})
    jsonschema.Draft202012Validator(schema, resolver=resolver).validate(value)


def walk(name, least, placeholders=(), body=None, success=200):
    method, template, operation = operations[name]
    if body:
        check_content(operation["requestBody"], "application/json", body)
    for caller in callers:
        values = iter(each(caller) if callable(each) else each for each in placeholders)
        path = re.sub(r"{\w+}", lambda _: next(values), template)
        if method != "GET" and least != "anyone" and caller.role != "anyone":
            for forged in None, "", callers[1 if caller is admin else -1].headers["X-CSRF-Token"]:
                status, _, value = caller.call(method, path, body, {"X-CSRF-Token": forged})
                assert status == 403 and "X-CSRF-Token" in value["cause"], (name, caller.role, value)
        status, media_type, value = caller.call(method, path, body)
        is_admitted = ROLES.index(caller.role) >= ROLES.index(least)
        expected = success if is_admitted else 401 if caller.role == "anyone" else 403
        assert status == expected, (name, caller.role, status, value)
        assert status != 403 or f"takes the role {least}" in value["cause"], (name, caller.role, value)
        check_content(operation["responses"].get(str(status), operation["responses"]["default"]), media_type, value)


check_description()
for route_name, how in WALK.items():
    walk(route_name, *how)
