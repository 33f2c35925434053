import os
import random

import past
from outside import buy, set_at

rng = random.Random(os.environ["SEED"])
set_at("payments", outage=(network := rng.choice(past.NETWORKS)))
for count in (1, 2, 4):
    buy(rng, count, f"tok_{network}_{rng.getrandbits(40):010x}1")
