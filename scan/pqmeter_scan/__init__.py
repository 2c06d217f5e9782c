"""`pqmeter scan`: which endpoints are ready for a post-quantum key exchange."""
