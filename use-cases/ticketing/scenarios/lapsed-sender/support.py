"""Support sends the first few buyers who complain a copy of their mail."""

import time

from outside import control

for case in range(3):
    rejected = []
    while len(rejected) <= case:
        time.sleep(0.2)
        rejected = [
            it for it in control("mailer", "messages?status=rejected") if "Seat" in it["text"]
        ]
    copy = {name: value for name, value in rejected[case].items() if name != "reason"}
    copy |= {"id": f"{copy['id']}a", "from": "support@tickets.example", "status": "delivered"}
    copy |= {"key": None, "created": time.time(), "shown": {"reference": f"case-{7311 + case}"}}
    control("mailer", "messages", [copy])
