"""The Jinja templates, one per target. They hold layout only."""
