# Caught-by: users_served
set -e
ops set worker MAILER_TIMEOUT_SECONDS=0.1
