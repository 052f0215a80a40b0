# Runs while the reservation is idle, and gives way to any job of a higher priority.
name: sweep
compute_type: a4x-maxgpu-4g-metal
num_nodes: 2
capacity:
  zone: us-central1-b
  reservation: res-1/reservationBlocks/block-1/reservationSubBlocks/sub-1
workload:
  image: us-docker.pkg.dev/example-project/train/llama:1.4
  command: python sweep.py --resume-from "$STOKER_CHECKPOINT_DIR"
  checkpoints: gs://example-bucket/sweep
  grace_period: 2m
preemptible: true
labels: {team: research}
