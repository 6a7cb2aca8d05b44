"""Answering a fork from its ancestors' recording, and telling where it leaves that."""
