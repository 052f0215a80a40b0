"""Cluster Director clusters, through the only API version that knows managed compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from stoker.cloud.errors import AlreadyExists, Busy, Denied, NotFound, Refused, lacks_capacity
from stoker.cloud.kind import Kind, Progress, Seen, State, moment
from stoker.cloud.vms.hosts import migs_of
from stoker.cloud.vms.migs import filling
from stoker.cloud.vms.rest import Api, compute, director, path_of, request_id
from stoker.model.addresses import Json, last_part
from stoker.model.identity import JOB_LABEL
from stoker.plan.parts import Resource, merged
from stoker.plan.vms.kinds import VmKinds, from_ledger, in_ledger

_RESOURCE_EXHAUSTED = 8


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """A change to a cluster that another operation holds is refused with 409 ABORTED."""
    try:
        yield
    except AlreadyExists as error:
        raise Busy(str(error)) from error


class DirectorClusters(Kind):
    def observe(self, name: str, planned: Resource | None) -> Seen:
        cluster = director(self.session).find(from_ledger(name))
        if cluster is None:
            return Seen(State.ABSENT)
        if not self.is_ours(cluster.get("labels", {})):
            return Seen(State.FOREIGN)
        configs = (each.get("config", {}) for each in cluster.get("storageResources", {}).values())
        homes = [each["newFilestore"]["filestore"] for each in configs if "newFilestore" in each]
        # Teardown deletes only what is not pending, and a wait for capacity must not hold it up.
        seen = self._readiness(cluster) if planned else Seen(State.READY)
        return replace(seen, by_products=[(VmKinds.HOME, home) for home in homes])

    def create(self, resource: Resource) -> str:
        collection, cluster_id = from_ledger(resource.name).rsplit("/", 1)
        started = director(self.session).call(
            "POST",
            collection,
            self._with_network(resource.body),
            clusterId=cluster_id,
            requestId=request_id(resource.name),
        )
        return str(started["name"])

    def delete(self, name: str) -> str:
        with one_at_a_time():
            return str(director(self.session).call("DELETE", from_ledger(name))["name"])

    def progress(self, name: str, operation: str) -> Progress:
        found = director(self.session).get(operation)
        error = found.get("error", {})
        message = error.get("message", f"error {error.get('code')}" if error else "")
        if error.get("code") == _RESOURCE_EXHAUSTED and not lacks_capacity(message):
            message += " (a stockout or a quota)"
        ended_at = moment(found.get("metadata", {}).get("endTime"))
        return Progress(bool(found.get("done")), message, ended_at)

    def marked(self, place: str) -> Iterator[str]:
        try:
            clusters = director(self.session).items(f"{place}/locations/-/clusters", "clusters")
        except Denied as error:
            # A project that has the API turned off has no clusters.
            if "is disabled" not in str(error):
                raise
            return
        for cluster in clusters:
            if self.is_ours(labels := cluster.get("labels", {})):
                # The service may name the project by its number, and ledgers use its id.
                path = "/".join([place, *cluster["name"].split("/")[2:]])
                yield in_ledger(path, labels.get(JOB_LABEL, "none"))

    def _readiness(self, cluster: Json) -> Seen:
        problems = "; ".join(each.get("message", "") for each in cluster.get("statuses", []))
        if cluster.get("reconciling"):
            return Seen(State.PENDING, problems)
        for mig in migs_of(cluster).values():
            path = path_of(mig.get("instanceGroupManager", ""))
            found = compute(self.session).find(path) if path else None
            if found is None:
                return Seen(State.BROKEN, problems or "a MIG of it is missing")
            queued = (
                "newFlexStartInstances" in cluster["computeResources"][mig["computeId"]]["config"]
            )
            seen = filling(self.session, path, found, int(mig.get("targetSize", 0)), queued=queued)
            if seen.state is not State.READY:
                return seen
        return Seen(State.READY, problems)

    def _with_network(self, body: Json) -> Json:
        """Cluster Director wants the network as well as the subnetwork."""
        [(key, resource)] = body["networkResources"].items()
        existing = resource["config"]["existingNetwork"]
        if "network" in existing:
            return body
        try:
            network = path_of(compute(self.session).get(existing["subnetwork"])["network"])
        except NotFound:
            name = last_part(existing["subnetwork"])
            raise Refused(f"network.subnetwork: there is no {name} in the job's region") from None
        config = {"config": {"existingNetwork": {"network": network}}}
        return merged(body, {"networkResources": {key: config}})


class Homes(Kind):
    """The Filestore instance that goes with a throw-away cluster. Stoker only reads it back."""

    def observe(self, name: str, planned: Resource | None) -> Seen:
        found = Api(self.session, "file", "v1").find(name)
        if found is None:
            return Seen(State.ABSENT)
        left = "Cluster Director has left it behind; delete it in Filestore"
        return Seen(State.DELETING, left * (found.get("state") != "DELETING"))
