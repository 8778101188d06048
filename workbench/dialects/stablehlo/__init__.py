"""StableHLO and CHLO. `rules` registers them all, and `quantised` the types of the quant dialect."""
