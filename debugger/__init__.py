"""The Django project, and the ways in: commands, pages, websockets and the JSON API."""
