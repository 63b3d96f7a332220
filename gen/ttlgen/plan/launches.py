"""The limits of a plan: the launches that one call of a kernel makes on an OpenCL device.

The generated launch rule makes the plan, since it depends on sizes. A plan of several launches divides the work into
parts, and its launches pass results to each other in a workspace. That holds anything at first, so a plan that needs
zeros there starts with a launch that writes them.
"""

MAX_ENTRIES = 16  # of one OpenCL program
MAX_LAUNCHES = 32  # more than the language allows rounds of reductions
STEP_ARGUMENT_BYTES = 24  # the workspace, the number of parts and the step, which each of several launches takes
MIN_RUSTICL = 25  # earlier versions of Mesa give wrong results

# Where a matrix product splits k:
PART_STEPS = 64  # the parts start on multiples of this
SUM_ITEMS = 256  # of a work-group that adds the parts
