"""The constants that the networks, their training targets and the stages around them share."""

# The position grid is (LEVELS, y, x). Voxel [k, j, i] is centred on
# x = i * PIXEL_SIZE, y = j * PIXEL_SIZE, z = LOWEST_LEVEL + k * LEVEL_STEP.
PIXEL_SIZE = 0.125  # Å
LEVELS = 20
LEVEL_STEP = 0.1  # Å
LOWEST_LEVEL = -1.5  # Å; the highest atom is at 0
DEEPEST = -1.25  # Å; training demands atoms down to this z, well below a result's cut-off
SIGMA = 0.25  # Å; each atom is a Gaussian peak of height 1

# The sides of the CNN's input are multiples of this many pixels.
FRAME_MULTIPLE = 16

# A neighbour's state in the step network: 0-4 is the group of a placed atom, or one of these.
WAITING = 5  # a point whose turn has not come
EMPTY = 6  # padding, or a rejected point
