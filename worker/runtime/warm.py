"""The last module that the warm process imports."""

import gc

# The collector would otherwise write to, and so copy, all of these objects in every job.
gc.freeze()
gc.enable()
