apiVersion: v2
name: slurm-status
description: One caller of Slurm, and relays that serve job status to everyone
type: application
version: 0.1.0
appVersion: 0.1.0
# Sidecar containers.
kubeVersion: ">=1.29.0-0"
