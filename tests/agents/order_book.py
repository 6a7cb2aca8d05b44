"""A fake database, as a module of its own."""

ORDERS = {1042: {"status": "paid", "notes": []}, 7: {"status": "paid", "notes": []}}
LATER = []
