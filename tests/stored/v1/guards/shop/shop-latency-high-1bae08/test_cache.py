import unittest

import settings


class Cache(unittest.TestCase):
    def test_it_is_on(self):
        self.assertTrue(settings.CACHE)


# lesson: shop-latency-high-1bae08
