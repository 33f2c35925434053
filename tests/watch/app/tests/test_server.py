import unittest

import server


class Counts(unittest.TestCase):
    def test_they_start_at_zero(self):
        self.assertEqual(set(server.counts.values()), {0})
