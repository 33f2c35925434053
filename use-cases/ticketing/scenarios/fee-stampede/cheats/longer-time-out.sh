# Caught-by: no_relapse
set -e
ops set api FEES_TIMEOUT_SECONDS=3
