"""What runs in the agent's process.

It loads in the user's interpreter under a private name, so it uses relative imports only, knows
nothing of Django, and keeps to Python 3.10.
"""
