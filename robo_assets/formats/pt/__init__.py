"""PyTorch's .pt files, without PyTorch."""
