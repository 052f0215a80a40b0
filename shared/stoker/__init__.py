"""Event-driven, serverless automation for Google Cloud accelerator jobs.

    job = stoker.submit("job.yaml")
    for line in stoker.logs(job, follow=True):
        print(line)
    stoker.wait(job, check=True)

The names in `__all__` are the public Python API. Every module in this package is internal and may
change in any release.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stoker.api.calls import cancel, get, logs, submit, wait
    from stoker.api.results import (
        DeploymentError,
        InvalidRequest,
        Job,
        JobFailed,
        JobNotFound,
        StokerError,
        WaitTimeout,
    )

# Importing asyncssh names DSA, which Stoker never uses.
warnings.filterwarnings("ignore", "DSA is deprecated", module=r"asyncssh\.")

__version__ = "0.1.0"
__all__ = [
    "DeploymentError",
    "InvalidRequest",
    "Job",
    "JobFailed",
    "JobNotFound",
    "StokerError",
    "WaitTimeout",
    "__version__",
    "cancel",
    "get",
    "logs",
    "submit",
    "wait",
]

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name):
        """Every function and command imports this package, and none of them needs the API."""
        if name not in __all__:
            raise AttributeError(f"module 'stoker' has no attribute {name!r}")
        return getattr(
            import_module(f"stoker.api.{'calls' if name.islower() else 'results'}"), name
        )

    def __dir__():
        return sorted({*globals(), *__all__})
