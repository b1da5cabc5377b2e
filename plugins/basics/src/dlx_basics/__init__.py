"""Components that depend only on numpy: uniform replay, two selectors and two policies."""
