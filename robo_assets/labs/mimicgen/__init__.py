"""MimicGen campaigns: each worker's demos, when they were made, and the first N of them."""
