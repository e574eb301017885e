"""Neural networks: the frozen encoder and the default model."""
