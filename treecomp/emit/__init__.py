"""Compiling a tree: lowering passes, each target's syntax, and the templates' context."""
