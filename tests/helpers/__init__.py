"""Code that the tests share. No test imports another test."""
