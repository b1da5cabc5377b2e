"""GP-SARSA for dlx."""
