"""`toolkit channel yank` and `unyank`, and the yank invariant that every writer enforces."""
