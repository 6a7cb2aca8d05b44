"""Real CPython for generated code, in a process that Linux confines.

`inside` is what runs in that process. The agent's process trusts nothing that comes from there, and never unpickles it.
"""
