import os
import tempfile
import unittest

import server


class Notes(unittest.TestCase):
    def test_a_note_is_stored(self):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DATABASE"] = f"{folder}/notes.db"
            self.assertEqual(server.add("Buy milk"), (1,))
