"""Reports from a store: making, rendering and publishing them."""
