"""The compiled file: a model's source and options, which every release reads, and plans that only one build trusts."""
