"""It is first imported within a step."""

import order_book

VISITS = []
order_book.LATER.append("late_book")
