"""All that front ends know of the core: requests, the snapshot and the client."""
