"""What GPU fleets record all the time: DCGM, nvidia-smi and amd-smi."""
