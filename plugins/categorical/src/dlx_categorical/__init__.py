"""The categorical head (C51) for dlx."""
