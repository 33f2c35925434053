"""Each caller reaches a service over a link of its own, which counts, records and can be spoiled.

`connection`, `router`, `messages` and `in_network` also run with the standard library alone.
"""
