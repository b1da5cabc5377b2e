"""TensorBoard logs for dlx runs."""
