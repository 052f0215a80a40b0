"""The Kubernetes REST API."""

import json
from collections import Counter
from typing import Any

from stoker.local.http import Request, Response
from stoker.local.kube.api import ApiError, Hooks, Object, Users
from stoker.local.kube.embedded import errors
from stoker.local.kube.embedded.apply import Managers, after_update, apply
from stoker.local.kube.embedded.cluster import FOREGROUND, ORPHAN, Cluster
from stoker.local.kube.embedded.kinds import Kind
from stoker.local.kube.embedded.listing import list_page
from stoker.local.kube.embedded.logs import pod_log
from stoker.local.kube.embedded.objects import dig
from stoker.local.kube.embedded.patches import json_patch, merge_patch
from stoker.local.kube.embedded.rbac import authorize
from stoker.local.kube.embedded.routes import Route, route_of
from stoker.local.kube.embedded.writes import Write

_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_PATCHES = {"application/merge-patch+json": merge_patch, "application/json-patch+json": json_patch}
_APPLY = "application/apply-patch+yaml"
_PROPAGATION = {"Background": "", "Foreground": FOREGROUND, "Orphan": ORPHAN}
_MAX_BODY_BYTES = 3 * 1024 * 1024
_NO_SUCH_PATH = Response(404, b"404 page not found\n", "text/plain; charset=utf-8")


class Rest:
    def __init__(self, cluster: Cluster, users: Users) -> None:
        self.hooks: Hooks | None = None
        self.calls: Counter[str] = Counter()
        """By user."""
        self._cluster, self._users = cluster, users
        self._managers: dict[str, Managers] = {}
        cluster.store.watchers.append(self._forget)

    def __call__(self, request: Request) -> Response:
        timeline = self._cluster.timeline
        with timeline.lock:
            revision = self._cluster.store.revision
            try:
                return self._answer(request)
            except ApiError as error:
                failure = {"message": error.message, "reason": error.reason, "code": error.code}
                return Response.json(_status("Failure") | failure, error.code)
            finally:
                if self._cluster.store.revision != revision:
                    timeline.touch()

    def _answer(self, request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        user = self._users.tokens.get(token) if scheme.lower() == "bearer" else None
        if user is None:
            raise ApiError(401, "Unauthorized", "Unauthorized")
        self.calls[user] += 1
        route = route_of(request.path)
        if route is None:
            return _NO_SUCH_PATH
        if not route.plural:
            return self._discover(route.api_version)
        verb = "list" if request.method == "GET" and not route.name else _VERBS[request.method]
        self._authorize(user, verb, route)
        kind = self._cluster.kinds.at(route.api_version, route.plural)
        if kind is None:
            return _NO_SUCH_PATH
        _check_route(kind, route, verb, request)
        if verb == "list":
            page = list_page(self._cluster.store, kind, route.namespace, request.query)
            return Response.json(page)
        if verb == "create":
            body = _object(request)
            created = self._write(request, kind, route).create(body)
            self._record(request, {}, body, created)
            return Response.json(created, 201)
        old = self._cluster.store.get(kind.table, route.name, route.namespace)
        if verb == "patch" and _content_type(request) == _APPLY:
            if old is None:
                self._authorize(user, "create", route)
            return self._apply(request, kind, route, old)
        if old is None:
            raise errors.not_found(kind.resource, route.name)
        old = {**old, "apiVersion": kind.api_version}
        if route.subresource == "log":
            return pod_log(old, request.query, self.hooks, self._cluster.timeline.now())
        if verb == "delete":
            return Response.json(self._delete(request, kind, old))
        return Response.json(old if verb == "get" else self._update(request, kind, route, old))

    def _authorize(self, user: str, verb: str, route: Route) -> None:
        if user not in self._users.administrators:
            authorize(self._cluster.store, user, verb, route)

    def _discover(self, api_version: str) -> Response:
        resources = [
            {
                "name": kind.plural,
                "singularName": kind.name.lower(),
                "kind": kind.name,
                "namespaced": kind.namespaced,
                "verbs": ["list", *_VERBS.values()],
            }
            for kind in self._cluster.kinds
            if kind.api_version == api_version
        ]
        found = {"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}
        return Response.json(found) if resources else _NO_SUCH_PATH

    def _write(self, request: Request, kind: Kind, route: Route) -> Write:
        return Write(
            self._cluster,
            kind,
            route.namespace,
            dry_run="dryRun" in request.query,
            strict=request.query.get("fieldValidation") == "Strict",
            status=route.subresource == "status",
            patch=request.method == "PATCH",
        )

    def _update(self, request: Request, kind: Kind, route: Route, old: Object) -> Object:
        if request.method == "PUT":
            body = _object(request)
            _check_preconditions(kind, old, {"uid": dig(body, "metadata", "uid")})
        elif patch := _PATCHES.get(_content_type(request)):
            body = patch(old, _json(request) if patch is json_patch else _object(request))
        else:
            accepted = f"accepted media types include: {', '.join([*_PATCHES, _APPLY])}"
            message = f"the body of the request was in an unknown format - {accepted}"
            raise ApiError(415, "UnsupportedMediaType", message)
        updated = self._write(request, kind, route).update(old, body)
        self._record(request, old, body, updated)
        return updated

    def _apply(self, request: Request, kind: Kind, route: Route, old: Object | None) -> Response:
        manager, body = request.query.get("fieldManager"), _object(request)
        if not manager:
            problem = "fieldManager: Required value: is required for apply patch"
            raise ApiError(422, "Invalid", f'PatchOptions.meta.k8s.io "" is invalid: {problem}')
        if (body.get("apiVersion"), body.get("kind")) != (kind.api_version, kind.name):
            raise errors.bad_request(f"invalid object type: {body.get('kind')}")
        write = self._write(request, kind, route)
        write.check_configuration(body)
        live = old or {"metadata": {"name": route.name}}
        managers = self._managers.get(live["metadata"].get("uid", ""), {})
        force = request.query.get("force", "").lower() == "true"
        merged, managers = apply(live, body, managers, manager, force=force)
        if old:
            result = write.update(old, merged)
        elif write.status:
            raise errors.not_found(kind.resource, route.name)
        elif uid := merged["metadata"].get("uid"):
            why = f"the provided object specified UID {uid}, and no existing object was found"
            raise errors.conflict(kind, route.name, f"uid mismatch: {why}")
        elif merged["metadata"]["name"] != route.name:
            raise errors.bad_request("the name of the object does not match the name on the URL")
        else:
            merged["metadata"].pop("resourceVersion", None)
            result = write.create(merged)
        self._remember(request, result, managers)
        return Response.json(result, 200 if old else 201)

    def _delete(self, request: Request, kind: Kind, old: Object) -> Object:
        options = _object(request) if request.body else request.query
        _check_preconditions(kind, old, dig(options, "preconditions") or {})
        # For compatibility, a Job leaves its pods behind unless the request says otherwise.
        usual = "Orphan" if kind.table == "Job" else "Background"
        policy = options.get("propagationPolicy") or usual
        if policy not in _PROPAGATION:
            problem = errors.unsupported("propagationPolicy", policy, _PROPAGATION)
            raise ApiError(422, "Invalid", f'DeleteOptions.meta.k8s.io "" is invalid: {problem}')
        grace = str(options.get("gracePeriodSeconds", ""))
        if grace and not grace.isdecimal():
            raise errors.bad_request(f"gracePeriodSeconds is not a number of seconds: {grace!r}")
        if options.get("dryRun"):
            return _status("Success")
        deleted = self._cluster.delete(
            old, grace_seconds=int(grace) if grace else None, finalizer=_PROPAGATION[policy]
        )
        lingers = self._cluster.store.by_uid(old["metadata"]["uid"])
        return deleted if lingers or kind.table == "Pod" else _status("Success")

    def _record(self, request: Request, old: Object, body: Object, result: Object) -> None:
        agent = request.headers.get("user-agent", "").partition("/")[0]
        managers = self._managers.get(result["metadata"]["uid"], {})
        manager = request.query.get("fieldManager", agent)
        self._remember(request, result, after_update(old, body, managers, manager))

    def _remember(self, request: Request, result: Object, managers: Managers) -> None:
        uid = result["metadata"]["uid"]
        if "dryRun" not in request.query and self._cluster.store.by_uid(uid):
            self._managers[uid] = managers

    def _forget(self, _table: str, old: Object | None, new: Object | None) -> None:
        if old and not new:
            self._managers.pop(old["metadata"]["uid"], None)


def _check_route(kind: Kind, route: Route, verb: str, request: Request) -> None:
    subresources = {"": True, "status": kind.has_status, "log": kind.table == "Pod"}
    scoped = kind.namespaced == bool(route.namespace) or (verb == "list" and kind.namespaced)
    if not scoped or not subresources.get(route.subresource):
        raise errors.no_such_resource()
    collection = verb in ("list", "create")
    if (
        collection == bool(route.name)
        or "watch" in request.query
        or (route.subresource == "log" and verb != "get")
        or (route.subresource == "status" and verb == "delete")
    ):
        message = "the server does not allow this method on the requested resource"
        raise ApiError(405, "MethodNotAllowed", message)


def _check_preconditions(kind: Kind, old: Object, wanted: Object) -> None:
    for field, title in (("uid", "UID"), ("resourceVersion", "ResourceVersion")):
        actual = old["metadata"][field]
        if wanted.get(field) and wanted[field] != actual:
            both = f"{title} in precondition: {wanted[field]}, {title} in object meta: {actual}"
            raise errors.conflict(kind, old["metadata"]["name"], f"Precondition failed: {both}")


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0]


def _json(request: Request) -> Any:
    if len(request.body) > _MAX_BODY_BYTES:
        message = f"Request entity too large: limit is {_MAX_BODY_BYTES}"
        raise ApiError(413, "RequestEntityTooLarge", message)
    try:
        return json.loads(request.body)
    except ValueError as error:
        raise errors.bad_request(f"the body is not JSON: {error}") from error


def _object(request: Request) -> Object:
    body = _json(request)
    if not isinstance(body, dict):
        raise errors.bad_request("the body is not a JSON object")
    return body


def _status(outcome: str) -> Object:
    return {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": outcome}
