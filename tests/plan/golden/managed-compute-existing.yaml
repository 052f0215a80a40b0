---
shape:
  machine_type: the cluster's nodes
  topology: null
  nodes: 1
  accelerators: 0
  devices: 0
limits:
  wait_seconds: 604800
  run_seconds: 86400
requests:
- method: PATCH
  path: /v1alpha/projects/your-project/locations/us-central1/clusters/demo?updateMask=orchestrator.compute_engine.managed_instance_groups
  body:
    orchestrator:
      computeEngine:
        managedInstanceGroups:
          mig-01:
            startupScript: |
              #!/bin/bash
              apt-get update && apt-get install -y mpich nvidia-cuda-toolkit
            startupScriptTimeout: 600s
addons: []
checks:
- nodes
- shared-home
- peers
skipped_checks: []
manifests: []
probe_manifests: []
most_accelerator_hours: 0.0
most_cost: null
