"""Working inside a database: connections, and learning in place."""
