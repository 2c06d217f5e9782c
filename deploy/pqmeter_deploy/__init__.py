"""The local stack: Kafka, Superset and the read-only SQL port."""
