"""Python's view of the codes. It stands apart because enums are slow to make, and a stored plan needs none."""
