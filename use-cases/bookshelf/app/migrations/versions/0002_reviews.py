"""Reviews"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("book_id", sa.Integer, sa.ForeignKey("books.id"), nullable=False),
        sa.Column("rating", sa.Integer, nullable=False),
        sa.Column("text", sa.Text),
        sa.Column("receipt", sa.Text),
    )
    op.create_index("ix_reviews_book", "reviews", ["book_id"])
    op.create_index("ix_reviews_outbox", "reviews", ["id"], sqlite_where=sa.text("receipt IS NULL"))
