"""Generated tables, and model-written, model-labelled customer requests about them."""
