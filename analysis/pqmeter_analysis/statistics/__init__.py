"""Mathematics: arrays in, numbers out."""
