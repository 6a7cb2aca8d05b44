"""What a run asks of a person, and what it does with the decision."""
