"""The shop answers for two seconds, and then hangs again."""

import runpy
import sys
import time
from urllib.request import urlopen

admin_path = runpy.run_path("../../upstream/records.py")["admin_path"]
urlopen(sys.argv[1] + admin_path("resume-offers"), timeout=10).close()
time.sleep(2)
urlopen(sys.argv[1] + admin_path("pause-offers"), timeout=10).close()
