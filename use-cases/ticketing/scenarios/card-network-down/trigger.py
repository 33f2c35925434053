import os
import random

import past
from outside import set_at

set_at("payments", outage=random.Random(os.environ["SEED"]).choice(past.NETWORKS))
