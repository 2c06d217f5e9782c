"""The share of connections that is post-quantum: made from a store, and rendered."""
