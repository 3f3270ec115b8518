"""The C program that times kernels: building it, and talking to it."""
