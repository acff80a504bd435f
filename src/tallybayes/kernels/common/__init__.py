"""What all kernels share: the vector type, elementary functions, checks and faults."""
