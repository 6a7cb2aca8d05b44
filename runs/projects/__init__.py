"""The files and arguments in which users say where their agents are."""
