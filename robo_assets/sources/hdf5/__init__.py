"""HDF5 recordings: robomimic, LIBERO, RoboCasa and ALOHA."""
