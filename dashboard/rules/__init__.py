"""What the rules say of a call, and who must approve it. Nothing here decides or changes anything."""
