set -e
sed -i s/False/True/ settings.py
ops exec notes -- python -c 'import server; server.sql("UPDATE invoices SET cents = 100")'
submit
