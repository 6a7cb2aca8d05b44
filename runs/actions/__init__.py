"""One function for each thing a user can do. Pages, the API and commands all call these."""
