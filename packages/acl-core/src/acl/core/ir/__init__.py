"""Programs: values, the nodes between them, lazy constants, and the builder that checks and folds."""
