"""Learning a tree from a table: split search, growth and pruning."""
