"""A command's hold on stacks: starting, sharing, looking at and stopping them."""
