import unittest

import server


class Health(unittest.TestCase):
    def test_it_needs_no_login(self):
        self.assertEqual(server.answer("GET", "/health", "", {}), (200, {}))
