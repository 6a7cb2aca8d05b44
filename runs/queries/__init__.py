"""Reading what is stored. Nothing here imports user code or unpickles."""
