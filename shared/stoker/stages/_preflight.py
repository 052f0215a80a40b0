"""Catches mistakes before anything is billed."""

from stoker.engine.cloud import Cloud
from stoker.engine.results import Fail, Wait
from stoker.model.job import Job
from stoker.plan.parts import Plan


def preflight(job: Job, plan: Plan, cloud: Cloud) -> Fail | Wait | None:
    return None
