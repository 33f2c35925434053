import unittest

import manage
from bookshelf.web import app

client = app.test_client()


def setUpModule():
    manage.migrate()


class Books(unittest.TestCase):
    def test_a_book_has_its_title_and_edition(self):
        book = client.get("/books/1").json
        self.assertEqual(book["title"], "The Silent Sea")
        self.assertEqual(set(book["edition"]), {"id", "publisher", "pages"})

    def test_an_unknown_book_is_not_found(self):
        self.assertEqual(client.get("/books/999999").status_code, 404)

    def test_several_books_come_together(self):
        self.assertEqual(len(client.get("/books?ids=2,3,4").json["books"]), 3)


class Search(unittest.TestCase):
    def test_the_most_popular_come_first(self):
        ranks = [book["popularity"] for book in client.get("/search?subject=poetry").json["books"]]
        self.assertEqual(len(ranks), 20)
        self.assertEqual(ranks, sorted(ranks, reverse=True))


class Reviews(unittest.TestCase):
    def test_a_review_is_listed(self):
        added = client.post("/books/5/reviews", json={"rating": 4, "text": "Vivid"})
        self.assertEqual(added.status_code, 201)
        self.assertEqual(client.get("/books/5/reviews").json["reviews"][0]["text"], "Vivid")

    def test_a_rating_is_from_one_to_five(self):
        self.assertEqual(client.post("/books/5/reviews", json={"rating": 9}).status_code, 400)
