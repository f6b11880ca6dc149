"""What the person can do. A method named like an action in the table carries that action out."""
