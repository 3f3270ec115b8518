"""The C harness: building it, running it as a child process, and talking to it."""
