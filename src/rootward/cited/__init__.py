"""The variants of Granger causality that the thesis cites: kernels, Lp norms and drifting fits."""
