import shutil
import tempfile
import unittest
from pathlib import Path

from datasette.app import Datasette

from build import build

HERE = Path(__file__).parents[1]
EXPORT = "id,species,district,height_m\n1,Lime,Harbour,12.5\n2,Oak,Harbour,20.1\n3,Elm,Mill,9.0\n"


class Site(unittest.IsolatedAsyncioTestCase):
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "site")
        shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns(".git"))
        build(EXPORT, folder / "trees.db")
        self.site = Datasette(config_dir=folder)

    async def rows(self, path):
        cookie = self.site.sign({"a": {"id": "parks", "role": "staff"}}, "actor")
        reply = await self.site.client.get(path, headers={"cookie": f"ds_actor={cookie}"})
        self.assertEqual(reply.status_code, 200)
        return reply.json()["rows"]

    async def test_a_tree(self):
        self.assertEqual(await self.rows("/trees/trees/1.json"), [[1, "Lime", "Harbour", 12.5]])

    async def test_a_district(self):
        self.assertEqual(await self.rows("/trees/district.json?name=Harbour"), [[2, 20.1]])
