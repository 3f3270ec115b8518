"""How fast a workload would run on a host. docs/prediction.md explains the model."""
