"""The preloading server and the processes that it forks."""
