"""List prices in us-central1, in US dollars, and what is free each month."""

from math import inf
from typing import NamedTuple

GIB, DAYS = 2**30, 31


class Price(NamedTuple):
    each: float
    free: float


PRICES = {
    "Cloud Run vCPU-seconds": Price(0.000024, 180_000),
    "Cloud Run GiB-seconds": Price(0.0000025, 360_000),
    "Cloud Run requests": Price(0.40 / 1e6, 2e6),
    # Firestore's allowance is by the day, and an idle deployment's days are all alike.
    "Firestore reads": Price(0.03 / 1e5, 50_000 * DAYS),
    "Firestore writes": Price(0.09 / 1e5, 20_000 * DAYS),
    "Cloud Tasks operations": Price(0.40 / 1e6, 1e6),
    "Pub/Sub bytes": Price(40 / 2**40, 10 * GIB),
    "Logging bytes": Price(0.50 / GIB, 50 * GIB),
    # Storage has an allowance in three regions only, so none is assumed.
    "Storage writes and lists": Price(0.005 / 1000, 0),
    "Storage reads": Price(0.0004 / 1000, 0),
    "Scheduler jobs": Price(0.10, 3),
}


def share_of_free(item: str, amount: float) -> float:
    free = PRICES[item].free
    return amount / free if free else inf if amount else 0
