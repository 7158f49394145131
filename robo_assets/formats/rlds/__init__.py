"""RLDS as tensorflow-datasets stores it, read and written without TensorFlow."""
