"""The dueling network architecture (Wang et al., 2016) as a dlx plugin."""
