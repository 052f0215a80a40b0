# Leaves its cluster and pools for the next job of the same shape and trust.
name: evaluate
compute_type: a4x-maxgpu-4g-metal
num_nodes: 2
capacity:
  zone: us-central1-b
  reservation: res-1/reservationBlocks/block-1/reservationSubBlocks/sub-1
workload:
  image: us-docker.pkg.dev/example-project/train/llama:1.4
  command: python evaluate.py
keep_warm: 20m
labels: {team: language}
