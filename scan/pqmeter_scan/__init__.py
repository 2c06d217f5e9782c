"""`pqmeter scan`: which endpoints are ready for post-quantum key exchange and certificates."""
