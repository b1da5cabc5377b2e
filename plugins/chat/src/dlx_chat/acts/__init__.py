"""Dialogue management around the policy: from user acts to system acts that the table supports."""
