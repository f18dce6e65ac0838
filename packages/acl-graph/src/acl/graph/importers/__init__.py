"""One importer for each file format. Each is imported only when a file of its format is loaded."""
