"""Create the tables for crawls, seeds, the frontier, pauses and pages."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "crawls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("options", sa.Text, nullable=False),
    )
    op.create_table(
        "seeds",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("final_url", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column(
            "crawl_id", sa.Integer, sa.ForeignKey("crawls.id", name="seeds_crawl"), nullable=False
        ),
    )
    op.create_index("seeds_by_url", "seeds", ["url"], unique=True)
    op.create_table(
        "frontier",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column(
            "seed_id", sa.Integer, sa.ForeignKey("seeds.id", name="frontier_seed"), nullable=False
        ),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("depth", sa.Integer, nullable=False),
        sa.Column("hops", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("cause", sa.Text),
        sa.Column("detail", sa.Text),
    )
    op.create_index("frontier_by_url", "frontier", ["url"], unique=True)
    op.create_index("frontier_queue", "frontier", ["seed_id", "state", "depth"])
    op.create_table(
        "pauses",
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("until", sa.Float, nullable=False),
    )
    op.create_table(
        "pages",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("url", sa.Text),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("label_source", sa.Text),
        sa.Column("site_group", sa.Text),
        sa.Column("seed_id", sa.Integer, sa.ForeignKey("seeds.id", name="pages_seed")),
        sa.Column("fetched_at", sa.Text),
        sa.Column("status", sa.Integer),
        sa.Column("content_type", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("headers", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("pages_by_url", "pages", ["url"], unique=True)
    op.create_index("pages_by_digest", "pages", ["digest"])
    op.create_index("pages_by_seed", "pages", ["seed_id"])
