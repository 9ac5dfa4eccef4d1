"""Format the results of the API as text for the terminal."""
