"""Compiling kernels, and running tasks on threads or a cluster with progress."""
