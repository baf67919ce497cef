"""Steps 2 to 5 of PSR-SCI: guided diffusion in the URSe subspace (Zeng et al., Algorithm 1)."""
