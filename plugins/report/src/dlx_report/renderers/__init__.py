"""One renderer per output format. Each escapes user-supplied text for its format."""
