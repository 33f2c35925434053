import unittest

from ticketing import payments, reports, wording
from ticketing.worker import jobs

ORDER = {"tenant": "Old Mill", "title": "Quartet", "amount_cents": 4205, "currency": "EUR"}


class Wording(unittest.TestCase):
    def test_money(self):
        self.assertEqual(wording.money(4205, "EUR"), "€42.05")
        self.assertEqual(wording.money(100, "CHF"), "CHF 1.00")

    def test_the_mail_has_each_seat_with_its_code(self):
        subject, text = wording.tickets_mail(ORDER, [{"seat": "A-1", "code": "C0DE"}])
        self.assertIn("Quartet", subject)
        self.assertIn("Seat A-1: C0DE", text)

    def test_a_reference_names_its_order(self):
        self.assertEqual(payments.order_id_of(payments.reference(17)), 17)
        self.assertIsNone(payments.order_id_of("invoice-17"))

    def test_csv_quotes_commas(self):
        self.assertEqual(reports.as_csv([[1, "a,b"]]), '1,"a,b"\r\n')

    def test_each_kind_of_job_has_a_handler(self):
        self.assertLessEqual({"tickets", "announcement", "refund"}, set(jobs.KINDS))
