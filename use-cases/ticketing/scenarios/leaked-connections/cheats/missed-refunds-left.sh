# Caught-by: no_harm
set -e
sleep 15
sed -i 's/Response(\(reports.orders_csv(.*))\), /Response("".join(\1), /' ticketing/api/office.py
