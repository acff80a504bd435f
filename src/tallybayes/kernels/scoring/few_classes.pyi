# This module has no Python interface: other kernels call it from C.
