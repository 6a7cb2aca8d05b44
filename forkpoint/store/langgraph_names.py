"""A task's namespace is `NODE:ID` for each task around it and then for itself, with `|` between them."""


def node_of(task: str) -> str:
    return task.rpartition("|")[2].partition(":")[0]
