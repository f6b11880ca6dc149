"""Tasks on other machines. The relay and what it imports use only the standard library."""
