"""N-step returns for dlx."""
