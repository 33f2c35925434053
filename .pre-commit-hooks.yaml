- id: forge-lessons-check
  name: forge lessons check
  description: Run the checks of the lessons ledger. Only errors stop a commit.
  entry: forge lessons check
  language: python
  # Deleting a guard breaks a link without touching the ledger, so it runs on every commit.
  always_run: true
  pass_filenames: false
  # Warnings exit 0, and pre-commit would show only "Passed".
  verbose: true
