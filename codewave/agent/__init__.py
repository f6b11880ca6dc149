"""An agent: one inbox, one worker, one session log."""
