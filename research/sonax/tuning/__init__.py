"""Everything that exists only for speed. Each function here computes what its plain version does.

The plain versions of the array functions are in `reference`; those of the layers that `compiled` swaps are the layers.
"""
