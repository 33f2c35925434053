import past
from outside import shop

office = past.by_traffic()[3]
for year in (2016, 2017):
    shop("GET", f"/t/{office.slug}/office/years/{year}", None, office.staff)
