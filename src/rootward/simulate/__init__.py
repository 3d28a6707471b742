"""Simulated records whose causes are known."""
