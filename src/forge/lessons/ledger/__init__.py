"""LESSONS.md: its entries and free text, and how they are read and changed."""
