import os
import random

import past
from outside import set_at

set_at("payments", replies_lost=random.Random(os.environ["SEED"]).sample(past.NETWORKS, 2))
