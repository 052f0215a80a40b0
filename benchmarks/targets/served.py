"""Serves one function as Cloud Run does, and notes each client library that it imports.

python served.py NOTES ARGUMENTS-OF-FUNCTIONS-FRAMEWORK...
"""

import sys

GOOGLE_CLIENTS = {
    "google.cloud.firestore": "datastore",
    "google.cloud.pubsub_v1": "pubsub",
    "google.cloud.tasks_v2": "cloudtasks",
    "google.cloud.storage": "storage",
    "google.cloud.container_v1": "container",
    "google.cloud.compute_v1": "compute",
}
"""With the service that each one's IAM permissions begin with."""
OTHER_CLIENTS = {"lightkube": "kubernetes", "asyncssh": "ssh"}


class Notes:
    """An import finder that finds nothing. A file, since the worker is another process."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "a", buffering=1)  # noqa: PTH123, SIM115

    def find_spec(self, name: str, *_: object) -> None:
        if name in GOOGLE_CLIENTS or name in OTHER_CLIENTS:
            print(name, file=self._file)


if __name__ == "__main__":
    sys.meta_path.insert(0, Notes(sys.argv.pop(1)))

    from functions_framework._cli import _cli

    from stoker.local import guard

    guard.install()
    _cli()
