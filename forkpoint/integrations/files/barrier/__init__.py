"""Hears what compiled code does past the hooks in a fork: its writes to files, its connections and its processes.

A seccomp filter passes those system calls to a small process. That refuses a write to the real working folder, and
holds any other call until the fork has decided. Landlock cannot do this: it only allows whole trees, and cannot wait.
"""
