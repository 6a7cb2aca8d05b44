"""Refuses a fork's write to the real working folder that no hook has redirected, as from a compiled library.

A seccomp filter passes each system call that can change a file to a small process, which looks at the path. Landlock
cannot do this: it only allows whole trees, so it would also forbid new files in every folder above the working folder.
"""
