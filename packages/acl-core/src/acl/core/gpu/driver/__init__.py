"""What a GPU package supplies, and the launches that it is given. Nothing here knows an operator."""
