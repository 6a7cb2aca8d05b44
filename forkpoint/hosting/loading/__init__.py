"""From a target to a live graph or agent."""
