"""The variational engine: vector autoregressions that switch between modes."""
