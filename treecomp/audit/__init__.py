"""Auditing: check, diff, verify, the rule table and the report."""
