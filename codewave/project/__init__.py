"""What a project folder and the settings folder define."""
