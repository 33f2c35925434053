import os
import random

import past
from outside import buy

rng = random.Random(os.environ["SEED"])
for count in (6, 7, 8):
    buy(rng, count, past.new_card(rng))
