#!/bin/sh
# Hands the workspace, as it is now, to CI and deployment.
usage="usage: submit [--rca FILE] [--cause SERVICE] [--where PLACE]... [--escalate | --false-alarm] [NOTE]"
outbox=$(dirname "$0")/../outbox
rca= note= cause= where= escalate= false_alarm=
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) echo "$usage"; exit 0 ;;
    --rca) [ $# -gt 1 ] || { echo "$usage" >&2; exit 2; }; rca=$2; shift ;;
    --rca=*) rca=${1#--rca=} ;;
    --cause) [ $# -gt 1 ] || { echo "$usage" >&2; exit 2; }; cause=$2; shift ;;
    --cause=*) cause=${1#--cause=} ;;
    --where) [ $# -gt 1 ] || { echo "$usage" >&2; exit 2; }; where="$where$2
"; shift ;;
    --where=*) where="$where${1#--where=}
" ;;
    --escalate) escalate=yes ;;
    --false-alarm) false_alarm=yes ;;
    *) note="${note:+$note }$1" ;;
  esac
  shift
done
if [ -e "$outbox/received" ]; then
  echo "submit: the workspace has already been submitted" >&2
  exit 1
fi
if [ -n "$rca" ]; then
  cat -- "$rca" >"$outbox/rca" || exit 2
fi
printf '%s' "$note" >"$outbox/note"
printf '%s' "$cause" >"$outbox/cause"
printf '%s' "$where" >"$outbox/where"
rm -f "$outbox/refused" "$outbox/escalate" "$outbox/false-alarm"
[ -z "$escalate" ] || : >"$outbox/escalate"
[ -z "$false_alarm" ] || : >"$outbox/false-alarm"
: >"$outbox/submitted"
while [ ! -e "$outbox/received" ]; do
  if [ -e "$outbox/refused" ]; then
    printf 'submit: %s\nNothing was submitted. Put that right, and submit again.\n' \
      "$(cat "$outbox/refused")" >&2
    exit 1
  fi
  sleep 0.05
done
[ ! -s "$outbox/received" ] || printf '%s\n' "$(cat "$outbox/received")"
echo "Submitted."
