import unittest

import server


class Metrics(unittest.TestCase):
    def test_they_are_text(self):
        self.assertIsInstance(server.metrics(), str)
