"""What the API answers before it needs the database."""

import unittest

from ticketing.api.app import app

HOLD = "0b9f6c52-6f0e-4c55-9d57-3b1f0f6f2a10"


class Refusals(unittest.TestCase):
    def post(self, path, body):
        reply = app.test_client().post(path, json=body)
        return reply.status_code, reply.json["error"]

    def test_health(self):
        self.assertEqual(app.test_client().get("/health").status_code, 200)

    def test_an_unknown_path_is_json_too(self):
        self.assertEqual(self.post("/nowhere", {}), (404, "not_found"))

    def test_a_hold_is_for_one_to_eight_seats(self):
        for count in (0, 9, "2", None):
            body = {"event_id": 1, "count": count}
            self.assertEqual(self.post("/t/any/holds", body), (400, "bad_count"))

    def test_an_order_needs_an_address(self):
        body = {"hold_id": HOLD, "email": "nobody", "card": "tok"}
        self.assertEqual(self.post("/t/any/orders", body), (400, "bad_email"))

    def test_an_order_needs_an_idempotency_key(self):
        body = {"hold_id": HOLD, "email": "buyer@example.com", "card": "tok"}
        self.assertEqual(self.post("/t/any/orders", body), (400, "no_idempotency_key"))

    def test_a_webhook_needs_the_secret(self):
        self.assertEqual(self.post("/webhooks/payments", {}), (401, "bad_secret"))
