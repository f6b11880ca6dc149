"""Language servers, for the editor and the agent alike."""
