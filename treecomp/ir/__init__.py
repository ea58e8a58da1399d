"""The intermediate representation: what a tree is, and the algebra of its conditions."""
