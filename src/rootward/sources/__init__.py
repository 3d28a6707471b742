"""From sensors to sources and regions, and the guard against sources that mix."""
