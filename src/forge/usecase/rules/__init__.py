"""Alert rules: their files, their PromQL, and running them at drill speed."""
