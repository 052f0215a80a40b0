"""Compute workload policies."""

import json
from collections.abc import Iterator
from typing import Any

from stoker.cloud.errors import NotFound
from stoker.cloud.kind import Kind, Progress, Seen, State, moment
from stoker.cloud.session import ONCE
from stoker.model.addresses import last_part
from stoker.plan.parts import Resource

_STATES = {"READY": State.READY, "CREATING": State.PENDING, "DELETING": State.DELETING}


class WorkloadPolicies(Kind):
    """Uses the `_unary` calls, since the others' `.result()` ignores the client's endpoint."""

    def observe(self, name: str, planned: Resource | None) -> Seen:
        try:
            with self.session.call():
                policy = self._client.get(**_where(name), resource_policy=last_part(name), **ONCE)
        except NotFound:
            return Seen(State.ABSENT)
        if not self._carries_mark(policy):
            return Seen(State.FOREIGN)
        return Seen(_STATES.get(policy.status, State.BROKEN), policy.status.lower())

    def create(self, resource: Resource) -> str:
        from google.cloud import compute_v1

        policy = compute_v1.ResourcePolicy.from_json(json.dumps(resource.body))
        with self.session.call():
            started = self._client.insert_unary(
                **_where(resource.name), resource_policy_resource=policy, **ONCE
            )
        return str(started.name)

    def delete(self, name: str) -> str:
        with self.session.call():
            started = self._client.delete_unary(
                **_where(name), resource_policy=last_part(name), **ONCE
            )
        return str(started.name)

    def progress(self, name: str, operation: str) -> Progress:
        with self.session.call():
            operations = self.session.clients.compute("RegionOperations")
            found = operations.get(**_where(name), operation=operation, **ONCE)
        errors = "; ".join(f"{error.code}: {error.message}" for error in found.error.errors)
        return Progress(found.status.name == "DONE", errors, moment(found.end_time))

    def marked(self, place: str) -> Iterator[str]:
        with self.session.call():
            regions = list(self._client.aggregated_list(project=last_part(place), **ONCE))
        for region, listed in regions:
            for policy in filter(self._carries_mark, listed.resource_policies):
                yield f"{place}/{region}/resourcePolicies/{policy.name}"

    @property
    def _client(self) -> Any:
        return self.session.clients.compute("ResourcePolicies")

    def _carries_mark(self, policy: Any) -> bool:
        try:
            labels = json.loads(policy.description)
        except ValueError:
            return False
        return isinstance(labels, dict) and self.is_ours(labels)


def _where(name: str) -> dict[str, str]:
    _, project, _, region, *_ = name.split("/")
    return {"project": project, "region": region}
