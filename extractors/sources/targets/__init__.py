"""What a recording watches: a command, a process, a cgroup or the host."""
