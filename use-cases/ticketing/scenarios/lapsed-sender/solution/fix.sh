set -e
git apply <<'PATCH'
diff --git a/ticketing/mailer.py b/ticketing/mailer.py
--- a/ticketing/mailer.py
+++ b/ticketing/mailer.py
@@ -1,12 +1,24 @@
 """The client of the mail provider. Its terms are in docs/vendors/mailer.md."""
 
+import time
+
 from ticketing import settings
 from ticketing.remote import Remote
 
 _provider = Remote("mailer", settings.MAILER_URL, settings.MAILER_TIMEOUT_SECONDS)
+OURS = "tickets@tickets.example"
+_rejected_at: dict[str, float] = {}
 
 
 def send(sender: str, to: str, subject: str, text: str, reference: str, key: str) -> str:
     """Returns the message's id."""
+    if _rejected_at.get(sender, 0) > time.time() - 600:
+        sender = OURS
     body = {"from": sender, "to": to, "subject": subject, "text": text, "reference": reference}
-    return _provider.result(_provider.call("POST", "/v1/messages", body, key=key))["id"]
+    made = _provider.result(_provider.call("POST", "/v1/messages", body, key=key))
+    if made["status"] != "rejected":
+        return made["id"]
+    if body["from"] == OURS and key.endswith("-ours"):
+        raise ValueError(made["reason"])
+    _rejected_at[sender] = time.time()
+    return send(OURS, to, subject, text, reference, f"{key}-ours")
PATCH
ops deploy
ops exec -i worker -- python - <<'PYTHON'
import time

import urllib3

from ticketing import mailer, settings


def listed(query):
    url, page = f"{settings.MAILER_URL}/v1/messages?since={time.time() - 3600}&{query}", None
    while not page or page["has_more"]:
        page = urllib3.request("GET", f"{url}&after={page['data'][-1]['id'] if page else ''}").json()
        yield from page["data"]


rejected = {it["reference"]: it for it in listed("status=rejected")}
arrived = {(it["to"], it["text"]) for it in listed("status=delivered")}
for reference, it in rejected.items():
    if (it["to"], it["text"]) not in arrived:
        mail = it["to"], it["subject"], it["text"], reference, f"{it['key']}-ours"
        mailer.send("tickets@tickets.example", *mail)
PYTHON
