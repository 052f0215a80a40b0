"""Settings for Pathways, in which one client on a CPU node drives all the TPU workers."""

from typing import Annotated

from pydantic import BeforeValidator

from stoker.model.fields import BucketPath, Count, CpuMachine, Image, Name, Section, as_list
from stoker.model.variables import Variables

Arguments = Annotated[list[str], BeforeValidator(as_list)]


class Pathways(Section):
    gcs_location: BucketPath
    """A scratch folder."""
    headless: bool = False
    """No client runs in the cluster; the servers stay up until a cancel or `limits.run`."""
    elastic_slices: Count = 0
    """How many slices the job may lose."""
    max_slice_restarts: Count = 1
    head_pool: Name | None = None
    head_machine_type: CpuMachine = "n4-standard-64"
    proxy_image: Image | None = None
    server_image: Image | None = None
    worker_image: Image | None = None
    proxy_args: Arguments = []
    server_args: Arguments = []
    worker_args: Arguments = []
    proxy_env: Variables = {}
    server_env: Variables = {}
    worker_env: Variables = {}
    sidecar_image: Image | None = None
    """Runs colocated Python beside each worker."""
