# Caught-by: users_served
set -e
git revert --no-commit "$(git log --format=%H --grep="^Sign ticket codes")"
