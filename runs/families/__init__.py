"""What each fork changed, and how it ended, in a few words. It is worked out from what any release has stored."""
