ops rollback
git revert --no-edit HEAD
ops deploy
