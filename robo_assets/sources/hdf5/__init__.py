"""HDF5 recordings, in a known layout or by a mapping in the config."""
