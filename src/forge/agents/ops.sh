#!/bin/sh
# Asks the platform for one operation, and prints its answer. `ops help` lists them.
outbox=$(dirname "$0")/../outbox
call=$(mktemp "$outbox/ops.XXXXXX") || exit 2
# Taking the request away calls it off.
trap 'rm -f "$call" "$call".*' EXIT
trap 'exit 130' HUP INT TERM

if [ "$1" = exec ] && [ "$2" = -i ]; then
  cat >"$call.input"
fi
[ $# -eq 0 ] || printf '%s\0' "$@" >"$call"
mv "$call" "$call.request"

while [ ! -e "$call.code" ]; do
  sleep 0.05
done
cat "$call.out"
cat "$call.err" >&2
exit "$(cat "$call.code")"
