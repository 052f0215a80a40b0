import random
from dataclasses import replace
from itertools import combinations

import pytest

from stoker.catalog.shapes import shape_of
from stoker.model.capacity import ReservationPath
from stoker.model.deployment import Deployment
from stoker.model.job import Placement
from stoker.model.market import Claim
from stoker.model.request import Request
from stoker.plan.displacement import displacement
from stoker.plan.parts import Demand
from stoker.plan.placement import Offer, Others
from stoker.plan.planner import likeness
from tests.chain.lab import PROJECT, ZONE, request

DEPLOYMENT = Deployment(project=PROJECT, evidence_bucket="evidence")
PATH = ReservationPath("res-1", PROJECT)


def alike(**changes):
    one, other = (Request.model_validate(body) for body in (request(), request(**changes)))
    return likeness(one, DEPLOYMENT, Placement()) == likeness(other, DEPLOYMENT, Placement())


@pytest.mark.parametrize(
    "changes",
    [
        {"name": "other", "priority": "high", "labels": {"team": "a"}, "keep_warm": "1h"},
        {"workload": {"image": "example.dev/other:2", "command": "true", "env": {"A": "1"}}},
        {"workload": {"service_account": "default"}, "limits": {"run": "3d"}},
        {"capacity": {"reservation": f"projects/{PROJECT}/reservations/res-1"}},
    ],
)
def test_what_a_job_runs_does_not_keep_it_from_warm_pools(changes):
    assert alike(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"num_nodes": 4},
        {"project": "other-project"},
        {"capacity": {"zone": "us-east4-a"}},
        {"capacity": {"reservation": "res-2"}},
        {"network": {"private_nodes": True}},
        {"cluster": {"namespace": "other"}},
        {"workload": {"service_account": "other"}},
    ],
)
def test_other_machines_or_another_trust_do(changes):
    assert not alike(**changes)


def test_the_machine_type_counts_where_only_the_reservation_names_it():
    run = {"orchestrator": "slurm", "workload": {"image": None}, "capacity": {"reservation": "r"}}
    bodies = [request(compute_type=f"g2-standard-{cores}", **run) for cores in (24, 96)]
    one, other = (likeness(Request.model_validate(b), DEPLOYMENT, Placement()) for b in bodies)
    assert one != other


def test_a_manifest_is_trusted_by_the_account_that_its_pods_name():
    def job_as(account):
        pod = {"serviceAccountName": account, "containers": [{"name": "a", "image": "a.dev/a:1"}]}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}}
        manifest = [job | {"spec": {"template": {"spec": pod}}}]
        return {"image": None, "command": None, "manifest": manifest}

    assert alike(workload=job_as("default"))
    assert not alike(workload=job_as("admin"))


@pytest.mark.parametrize("seed", range(40))
def test_displacement_makes_room_if_it_can_and_spares_all_that_it_can(seed):
    dice = random.Random(seed)
    sizes = {f"job-{number}": dice.randint(1, 4) for number in range(5)}
    foreign, spare, wanted = dice.randint(0, 2), dice.randint(0, 1), dice.randint(2, 9)
    in_use = sum(sizes.values()) + foreign
    holders = {job: [Claim(reservation=str(PATH), accelerators=n)] for job, n in sizes.items()}
    candidates = dice.sample(sorted(sizes), 3)
    shape = replace(shape_of("g2-standard-8"), pools=(wanted,))
    demand = Demand(PROJECT, ZONE, shape, PATH, future=False, whole_sub_blocks=False)

    def fits(gone):
        return spare + sum(sizes[job] for job in gone) >= wanted

    offers = [Offer(PATH, in_use + spare, in_use)]
    found = displacement(demand, offers, Others(holders, list(sizes)), candidates, leaving=())

    assert bool(found) == fits(candidates)
    if found:
        assert set(found.holders) <= set(candidates) and fits(found.holders)
        assert not any(map(fits, combinations(found.holders, len(found.holders) - 1)))
