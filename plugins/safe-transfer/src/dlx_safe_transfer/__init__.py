"""ε-safe transfer (Carrara et al., 2018): exploration mixed with a safe source policy."""
