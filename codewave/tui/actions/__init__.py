"""What the person can do, by key, by slash command or from the palette."""
