"""The files of a feedstock, and the git repository that contains them."""
